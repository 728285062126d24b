#pragma once

#include <sched.h>

#include "base/clock.h"

namespace fairlead {

/// Paces a loop that waits for another rank: it spins while an answer is likely soon, then gives up the core.
class Backoff {
 public:
  /// With more ranks than cores, the awaited rank may need this very core.
  static void set_crowded(bool crowded) { crowded_ = crowded; }
  static bool is_crowded() { return crowded_; }

  /// Whether to poll again at once.
  bool spin() {
    if (yielding_ || crowded_) return false;
    if (++spins_ % kSpinsPerLook != 0) return true;
    if (spins_ == kSpinsPerLook) start_ = Clock::now();
    yielding_ = Clock::now() - start_ > kSpinTime;
    return true;
  }

  void reset() {
    spins_ = 0;
    yielding_ = false;
  }

  /// Returns whether it gave up the core.
  bool pause() {
    if (spin()) return false;
    sched_yield();
    return true;
  }

  bool pause_unless(bool something_moved) {
    if (!something_moved) return pause();
    reset();
    return false;
  }

 private:
  static constexpr unsigned kSpinsPerLook = 256;
  static constexpr std::chrono::microseconds kSpinTime{50};  // Long enough that a yield adds under 1% to the wait.
  static inline bool crowded_ = false;

  unsigned spins_ = 0;
  bool yielding_ = false;
  Clock::time_point start_;
};

}  // namespace fairlead
