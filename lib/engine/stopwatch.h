#pragma once

#include <array>
#include <cstdint>

#include "base/clock.h"
#include "engine/config.h"

namespace fairlead {

/// Times one outgoing and one incoming transfer at a time. The receiver times from the match to the last byte, so a
/// late receive does not count. Both ends add up how long they were away from polling, which spoils the time.
class Stopwatch {
 public:
  enum End : std::uint8_t { kSending, kReceiving };

  explicit Stopwatch(const EngineConfig& config) : config_(config) {}

  bool is_running() const { return running_ != 0; }
  bool is_running(End end) const { return (running_ >> end & 1) != 0; }
  bool is_timing(End end, std::int32_t peer, std::uint64_t number) const {
    return is_running(end) && laps_[end].peer == peer && laps_[end].number == number;
  }

  /// Around each poll, while it runs.
  void enter_poll();
  void leave_poll();

  void start(End end, std::int32_t peer, std::uint64_t number);
  void stop(End end) { running_ &= ~(1U << end); }
  Seconds elapsed(End end) const;
  /// Whether this end has been away for only a trifling part of `time`.
  bool was_attentive(End end, Seconds time) const;

 private:
  struct Lap {
    std::int32_t peer = 0;
    std::uint64_t number = 0;
    Clock::time_point start;
    Seconds away{};
  };

  unsigned running_ = 0;  ///< Bit N stands for end N.
  const EngineConfig& config_;
  Clock::time_point left_;
  std::array<Lap, 2> laps_;
};

}  // namespace fairlead
