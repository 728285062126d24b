#include "base/ticks.h"

#include <algorithm>
#include <fstream>
#include <string>

namespace fairlead {

// The kernel keeps time by the processor's counter only if it has found that steady, and the same on all cores.
void Ticks::choose_source() {
  std::string source;
  std::ifstream("/sys/devices/system/clocksource/clocksource0/current_clocksource") >> source;
  reads_counter_ = source == "tsc";
}

// The closest of a few tries, as the thread may lose its core between the two clocks.
TickScale::Reading TickScale::read_both() {
  Reading best;
  std::uint64_t least_gap = UINT64_MAX;
  for (int tries = 0; tries < 4; ++tries) {
    const std::uint64_t before = Ticks::now();
    const Clock::time_point time = Clock::now();
    const std::uint64_t gap = Ticks::now() - before;
    if (gap <= least_gap) best = {before + gap / 2, time};
    least_gap = std::min(least_gap, gap);
  }
  return best;
}

Seconds TickScale::per_tick() const {
  const Reading last = read_both();
  return Seconds(last.time - first_.time) / std::max<std::uint64_t>(last.ticks - first_.ticks, 1);
}

}  // namespace fairlead
