#pragma once

#include <cstdint>

namespace fairlead {

inline constexpr std::int32_t kAny = -1;  ///< As a receive's source or tag.

/// A communicator's traffic is kept apart by kind.
enum class Channel : std::uint8_t {
  kPointToPoint,
  kCollective,
  kHousekeeping,  ///< Fairlead's own collectives. Like the next, it is left out of reports.
  kSubgroup,      ///< Fairlead's own collectives among some of the members.
};

/// `id` names a communicator, in at most 62 bits.
constexpr std::uint64_t context_of(std::uint64_t id, Channel channel) {
  return id << 2 | static_cast<std::uint64_t>(channel);
}
constexpr std::uint64_t id_of(std::uint64_t context) { return context >> 2; }
constexpr Channel channel_of(std::uint64_t context) { return static_cast<Channel>(context & 3); }

/// What a message is matched by.
struct Envelope {
  std::uint64_t context = 0;
  std::int32_t source = 0;  ///< The sender, by whatever numbering the context uses.
  std::int32_t tag = 0;

  bool operator==(const Envelope&) const = default;

  /// Field by field. Plain assignment loads 16 bytes at once, which stalls on fields that were only just stored.
  void assign(const Envelope& other) {
    context = other.context;
    source = other.source;
    tag = other.tag;
  }
};

constexpr bool is_reported(const Envelope& message) { return channel_of(message.context) < Channel::kHousekeeping; }

}  // namespace fairlead
