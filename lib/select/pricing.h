#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "select/measurement.h"
#include "select/selector.h"

namespace fairlead {

/// The copies between GPUs and host memory at the ends of a staged route.
struct StagingLegs {
  Cost all;  ///< One after the other.
  Seconds slowest_per_byte{};

  void add(Cost leg) {
    all = {all.fixed + leg.fixed, all.per_byte + leg.per_byte};
    slowest_per_byte = std::max(slowest_per_byte, leg.per_byte);
  }
};

/// Smaller chunks spend much of their time starting copies, and larger ones leave the wire idle for longer at first.
inline constexpr std::size_t kLeastStagingChunk = std::size_t{256} << 10;
inline constexpr std::size_t kMostStagingChunk = std::size_t{1} << 20;
inline constexpr std::size_t kLeastChunksPerPayload = 4;

/// How much of a payload is staged at a time.
constexpr std::size_t staging_chunk(std::size_t payload_bytes) {
  const std::size_t part = payload_bytes / kLeastChunksPerPayload / kEagerLimit * kEagerLimit;
  return std::clamp(part, kLeastStagingChunk, kMostStagingChunk);
}

/// What one rail can do for the messages of one situation. A job fills it from an open rail, and `explain` from a
/// transport's declaration and a path.
struct Offer {
  std::uint8_t rail = 0;
  std::string transport;
  std::string device;
  std::uint32_t ordinal = 0;     ///< Which of the transport's devices.
  std::size_t max_fragment = 0;  ///< With the engine's headers; 0 if the rail only reads.
  std::string stripe_wire;       ///< The port that it would bring to a stripe; empty if it joins none.
  bool uses_pipe = false;
  Cost wire;
  std::optional<Cost> surcharge;       ///< On every route, for a buffer in slower memory.
  std::optional<Cost> read;            ///< Only if the rail can read this kind of memory in place.
  std::optional<StagingLegs> staging;  ///< Only if the payload must be copied to host memory to go in fragments.
  /// Only of an adapter that reads GPU memory: 0 for the port that the GPU prefers, 1 for the next, and so on.
  std::optional<unsigned> adapter_turn;
};

/// Room that a fragment keeps for the engine's headers.
inline constexpr std::size_t kFragmentHeaderBytes = 48;

Cost cost_line(double latency_seconds, double bytes_per_second);
std::uint32_t largest_payload(std::size_t max_fragment);
Situation situation_of(bool on_node, fairlead_memory_kind memory, bool contiguous);
RouteName route_name(std::string_view transport, std::uint32_t ordinal, const Route& route);
/// Whether the measurement is of one of the offer's routes.
bool is_of(const Offer& offer, const Measurement& one);

/// Leaves GPU memory to be read by the first adapters in turn, as many as fill the GPU's own link. More would add
/// nothing, and take from the GPUs beside it.
void confine_gpu_reads(std::span<Offer> offers, Seconds link_per_byte);

/// Every route that the offers open, with its price. A route's samples, in rising size, replace its starting cost.
std::vector<Candidate> price_routes(std::span<const Offer> offers, const Situation& situation,
                                    std::span<const Measurement> measured);

/// Whether a selector's plan gives every size a route that is open to it.
bool is_sound(std::span<const Range> ranges, std::span<const Candidate> candidates);

}  // namespace fairlead
