#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace fairlead::collective {

enum class Area : std::uint8_t { kInput, kOutput, kScratch, kInputBlock, kOutputBlock };

/// Packed bytes of one of a call's buffers.
struct Range {
  Area area = Area::kScratch;
  std::int32_t block = 0;  ///< Which one, where the call has a buffer for each peer.
  std::size_t offset = 0;
  std::size_t bytes = 0;

  /// As `bytes`: all of a block, whatever its size.
  static constexpr std::size_t kWhole = SIZE_MAX;

  Range part(std::size_t from, std::size_t length) const { return {area, block, offset + from, length}; }
  bool operator==(const Range&) const = default;
};

enum class Action : std::uint8_t {
  kSend,          ///< `from` goes to the peer.
  kReceive,       ///< to = message
  kCombineLeft,   ///< to = message op from
  kCombineRight,  ///< to = from op message
  kCopy,          ///< to = from
  kReduce,        ///< to = from op right
  kSumExactly,    ///< to = the sum of the arrays that lie end to end in `from`
};

/// The ranges of a step are either the same or apart.
struct Step {
  Action action = Action::kCopy;
  bool waits = false;  ///< What follows starts only once all transfers so far are done.
  std::int32_t peer = 0;
  Range from{};
  Range right{};
  Range to{};

  bool is_transfer() const { return action <= Action::kCombineRight; }
};

/// One member's part in a collective. Steps start in order: a local one is done at once, while transfers overlap until
/// a step `waits`, which ends a round. Messages between two members match in order.
struct Schedule {
  std::vector<Step> steps;
  std::size_t scratch_bytes = 0;
  std::size_t most_sends = 0;  ///< In any round.
  std::size_t most_receives = 0;
  bool skips_empty_blocks = false;  ///< Whether a block that turns out empty goes without a message.
};

}  // namespace fairlead::collective
