#pragma once

#include <sched.h>

namespace fairlead {

/// Paces a loop that waits for another rank: it spins while an answer is likely soon, then gives up the core.
class Backoff {
 public:
  /// With more ranks than cores, the awaited rank may need this very core.
  static void set_crowded(bool crowded) { spin_limit_ = crowded ? 0 : kSpins; }

  /// Returns whether it gave up the core.
  bool pause() {
    if (spins_ < spin_limit_) {
      ++spins_;
      return false;
    }
    sched_yield();
    return true;
  }

  bool pause_unless(bool something_moved) {
    if (!something_moved) return pause();
    spins_ = 0;
    return false;
  }

 private:
  static constexpr unsigned kSpins = 4096;  // Some tens of microseconds.
  static inline unsigned spin_limit_ = kSpins;
  unsigned spins_ = 0;
};

}  // namespace fairlead
