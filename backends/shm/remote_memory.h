#pragma once

#include <cstddef>
#include <cstdint>

namespace fairlead::shm {

/// Reads another process's memory through the kernel.
class RemoteMemory {
 public:
  /// A process id may mean another process to the reader. The right one holds `value` at `address`.
  struct Proof {
    std::int64_t process = 0;
    std::uint64_t address = 0;
    std::uint64_t value = 0;
  };

  static Proof own_proof();

  explicit RemoteMemory(const Proof& proof) : proof_(proof) {}

  /// Null, or why it failed. The kernel may refuse at any time.
  const char* read(std::uint64_t address, void* into, std::size_t bytes);

 private:
  const char* copy(std::uint64_t address, void* into, std::size_t bytes) const;

  Proof proof_;
  bool proven_ = false;
};

}  // namespace fairlead::shm
