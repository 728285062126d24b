#include "engine/stopwatch.h"

#include <algorithm>

namespace fairlead {
namespace {

/// A loop that only waits, and yields now and then, is back sooner than this.
constexpr Seconds kShortestAbsence{10e-6};
constexpr double kTriflingShare = 1.0 / 16;

}  // namespace

void Stopwatch::enter_poll() {
  const Clock::time_point now = config_.clock();
  for (Lap& lap : laps_) {
    const Seconds gap = now - std::max(left_, lap.start);
    if (gap >= kShortestAbsence) lap.away += gap;
  }
}

void Stopwatch::leave_poll() { left_ = config_.clock(); }

void Stopwatch::start(End end, std::int32_t peer, std::uint64_t number) {
  laps_[end] = {peer, number, config_.clock(), {}};
  running_ |= 1U << end;
}

Seconds Stopwatch::elapsed(End end) const { return config_.clock() - laps_[end].start; }

bool Stopwatch::was_attentive(End end, Seconds time) const { return laps_[end].away <= time * kTriflingShare; }

}  // namespace fairlead
