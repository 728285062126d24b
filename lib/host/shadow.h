#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include "datatype/buffer.h"
#include "host/buffer_use.h"

namespace fairlead::host {

struct Runtime;

/// Host memory that stands in for a buffer with the same layout, so that the host can go by the program's own counts
/// and datatypes. It takes the lock itself.
class Shadow {
 public:
  /// Throws Failure on `comm`.
  Shadow(Runtime& runtime, const BlockList& blocks, const BufferUse& use, MPI_Comm comm);
  Shadow(const Shadow&) = delete;
  Shadow& operator=(const Shadow&) = delete;
  ~Shadow();

  /// From an address in the buffer to the one that stands for it.
  std::ptrdiff_t shift() const { return shift_; }
  bool is_written() const { return is_written_; }

  /// Also for a buffer that the host writes, since it may leave any part of that as it is.
  void fill() const;
  void write_back() const;

 private:
  struct Release {
    std::size_t mapped_bytes;  ///< 0 if it is from the heap.
    void operator()(std::byte* memory) const;
  };

  void allocate(std::uintptr_t lowest, std::uintptr_t highest, MPI_Comm comm);
  Buffer stand_in_for(const Buffer& block) const;

  Runtime& runtime_;
  bool is_written_;
  std::vector<Buffer> blocks_;
  std::vector<LayoutRef> layouts_;
  std::unique_ptr<std::byte, Release> memory_;
  std::ptrdiff_t shift_ = 0;
};

using Shadows = std::vector<std::unique_ptr<Shadow>>;

}  // namespace fairlead::host
