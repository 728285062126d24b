#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

namespace fairlead::cxl {

/// While it lives, a SIGBUS in a mapping replaces that part of it with private zeros, in which no seal fits. Any other
/// SIGBUS goes where it went before.
class FaultGuard {
 public:
  enum class Fault : std::uint8_t {
    kNone,
    kGone,    ///< A file is cut short, or a device taken away.
    kPoison,  ///< The hardware has lost what a line held.
  };

  /// The kernel splits a mapping of a DAX device only at multiples of its `alignment`.
  FaultGuard(void* base, std::size_t bytes, std::size_t alignment);
  FaultGuard(const FaultGuard&) = delete;
  FaultGuard& operator=(const FaultGuard&) = delete;
  ~FaultGuard();

  /// The first that was caught.
  Fault fault() const { return fault_->load(std::memory_order_relaxed); }

 private:
  std::size_t index_;
  const std::atomic<Fault>* fault_;
};

}  // namespace fairlead::cxl
