#pragma once

#include <cstdint>
#include <vector>

#include "base/ticks.h"
#include "engine/config.h"
#include "select/observer.h"

namespace fairlead::host {

/// Charges each wait of a blocking call to the rank whose message ended it.
class LateSenders final : public WaitWatcher {
 public:
  /// A shorter wait is the message's own way, rather than its sender's delay.
  static constexpr Seconds kLeastWait{10e-6};

  explicit LateSenders(int ranks) : waits_(ranks) {}

  /// Until then, no wait counts.
  void start(Seconds per_tick) { least_ticks_ = static_cast<std::int64_t>(kLeastWait / per_tick); }

  void on_awaited(int peer, std::uint64_t arrival) override;
  void on_read_done() override;

  std::vector<Lateness> totals(Seconds per_tick) const;

 private:
  struct Waits {
    std::uint64_t messages = 0;
    std::uint64_t ticks = 0;
  };

  std::vector<Waits> waits_;  ///< By peer. It never moves, so it can be read whatever the rank is doing.
  std::int64_t least_ticks_ = INT64_MAX;
};

}  // namespace fairlead::host
