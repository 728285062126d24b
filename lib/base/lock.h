#pragma once

#include <sched.h>

#include <atomic>

namespace fairlead {

/// The one lock around all of the library's state. Unless it is enabled, it costs a predictable branch.
///
/// It is recursive, because the host can call MPI functions from within those that Fairlead calls.
class Lock {
 public:
  /// Not while it is held.
  void enable() { enabled_ = true; }
  void disable() { enabled_ = false; }
  bool is_enabled() const { return enabled_; }

  void lock() {
    if (enabled_ && depth_++ == 0 && !grab()) wait_for_turn();
  }

  void unlock() {
    if (enabled_ && --depth_ == 0) held_.store(false, std::memory_order_release);
  }

  bool try_lock() {
    if (!enabled_) return true;
    if (depth_ == 0 && (is_wanted() || !grab())) return false;
    ++depth_;
    return true;
  }

  bool is_wanted() const { return waiting_.load(std::memory_order_relaxed) != 0; }

 private:
  bool grab() { return !held_.exchange(true, std::memory_order_acquire); }

  [[gnu::noinline]] void wait_for_turn() {
    constexpr unsigned kSpins = 1000;
    waiting_.fetch_add(1, std::memory_order_relaxed);
    for (unsigned spins = 0; held_.load(std::memory_order_relaxed) || !grab(); ++spins) {
      if (spins > kSpins) sched_yield();
    }
    waiting_.fetch_sub(1, std::memory_order_relaxed);
  }

  bool enabled_ = false;
  std::atomic<bool> held_ = false;
  std::atomic<unsigned> waiting_ = 0;
  [[gnu::tls_model("initial-exec")]] static inline thread_local unsigned depth_ = 0;
};

}  // namespace fairlead
