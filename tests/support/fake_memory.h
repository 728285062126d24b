#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>

#include "fairlead/memory.h"
#include "support/bytes.h"

namespace fairlead::test {

/// Memory of a kind that the fake memory plugin recognises. If that is the GPU's, the CPU faults at `address()`.
class Allocation {
 public:
  Allocation(fairlead_memory_kind kind, Bytes contents);
  Allocation(const Allocation&) = delete;
  Allocation& operator=(const Allocation&) = delete;
  ~Allocation();

  fairlead_memory_kind kind() const { return kind_; }
  std::byte* address() const { return address_; }
  /// What the memory holds.
  const Bytes& contents() const { return contents_; }

  static fairlead_memory_kind kind_at(const void* address);
  /// Copies between any addresses, as a device would. Leaving the bounds of an allocation ends the job.
  static void copy(void* to, const void* from, std::size_t bytes);
  /// Where the CPU finds what is at `address`.
  static std::byte* reachable(const void* address, std::size_t bytes);

 private:
  fairlead_memory_kind kind_;
  Bytes contents_;
  std::byte* address_;
};

struct FakeMemoryOptions {
  unsigned max_delay = 6;                ///< Polls before a copy is made. Copies end in any order.
  std::size_t staging_bytes = SIZE_MAX;  ///< For each rank.
  bool copies_fail = false;
  std::size_t scratch_bytes = SIZE_MAX;  ///< For each rank.
  bool has_kernels = true;               ///< If not, it declines to pack and to reduce.
  std::string sysfs_device{};            ///< Of every rank's GPU.
  bool is_on_cpu_link = false;
};

/// A memory plugin for Allocations, for one thread.
class FakeMemory {
 public:
  explicit FakeMemory(FakeMemoryOptions options = {}, std::uint64_t seed = 1)
      : options_(std::move(options)), seed_(seed) {}

  /// `open` has no context, so it belongs to the FakeMemory whose table was asked for last.
  const fairlead_memory* table();

  /// Over all ranks.
  struct Usage {
    std::size_t staging_bytes = 0;  ///< Not yet freed.
    std::size_t peak_staging_bytes = 0;
    std::size_t scratch_bytes = 0;  ///< Not yet freed.
    std::size_t refusals = 0;       ///< Of staging memory.
    std::size_t copies = 0;         ///< Packing included.
    std::size_t reductions = 0;
  };
  const Usage& usage() const { return usage_; }

 private:
  class State;

  FakeMemoryOptions options_;
  std::uint64_t seed_;
  Usage usage_;
};

}  // namespace fairlead::test
