#pragma once

#include <cstddef>
#include <optional>

#include "collective/schedule.h"
#include "collective/shape.h"

namespace fairlead::collective {

/// Where another member's operand stands in a reduction.
enum class Side : std::uint8_t { kLeft, kRight };

/// Writes one member's schedule. Steps on empty ranges are left out, except for a barrier's messages.
class Builder {
 public:
  Builder(int me, const Shape& shape);

  int me() const { return me_; }

  Range scratch(std::size_t bytes);
  /// Waits, and makes all scratch free for other use.
  void recycle_scratch();

  void send(int peer, Range from);
  void receive(int peer, Range to);
  /// Reduces the peer's message with `mine` into `to`. A round has at most one of these.
  void combine(int peer, Side theirs, Range mine, Range to);
  /// Ends the round.
  void wait();

  void copy(Range from, Range to);
  void reduce(Range left, Range right, Range to);
  void sum_exactly(Range arrays, Range to);

  Schedule finish() &&;

 private:
  void post_receives_before_large_sends();

  int me_;
  bool streams_;
  bool keeps_empty_messages_;
  Schedule schedule_;
  std::size_t scratch_used_ = 0;
  std::size_t round_start_ = 0;
  std::size_t sends_ = 0;
  std::size_t receives_ = 0;
  Range landing_;                 ///< Takes the messages that cannot be reduced as they arrive.
  std::optional<Step> deferred_;  ///< Reduces `landing_` after the round.
};

}  // namespace fairlead::collective
