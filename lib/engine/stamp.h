#pragma once

#include <cstdint>

#include "engine/envelope.h"

// A stamp is the second message that brings the verifier a checksum.
namespace fairlead {

/// No communicator counts this far.
inline constexpr std::uint64_t kStampContext = context_of((std::uint64_t{1} << 62) - 1, Channel::kHousekeeping);

/// `sender` is a world rank.
constexpr Envelope envelope_of_stamp(int sender, std::uint64_t message_number) {
  return {kStampContext, sender, static_cast<std::int32_t>(message_number & INT32_MAX)};
}

constexpr bool is_stamp(const Envelope& envelope) { return envelope.context == kStampContext; }

}  // namespace fairlead
