#pragma once

#include <cstdint>

#include "base/clock.h"

namespace fairlead {

/// The cheapest clock that all cores agree on. A TickScale gives its unit.
class Ticks {
 public:
  /// Call it once, before the first reading.
  static void choose_source();

  static std::uint64_t now() {
#if defined(__x86_64__)
    if (reads_counter_) return __builtin_ia32_rdtsc();
#endif
    return Clock::now().time_since_epoch().count();
  }

 private:
  static inline bool reads_counter_ = false;
};

/// Measures the length of a tick, over the time from its making to each question.
class TickScale {
 public:
  Seconds per_tick() const;
  /// When the ticks stood at `ticks`, counted from `origin`.
  Seconds since_origin(std::uint64_t ticks, Clock::time_point origin, Seconds per_tick) const {
    return first_.time - origin + per_tick * static_cast<std::int64_t>(ticks - first_.ticks);
  }

 private:
  struct Reading {
    std::uint64_t ticks = 0;
    Clock::time_point time;
  };
  static Reading read_both();

  Reading first_ = read_both();
};

}  // namespace fairlead
