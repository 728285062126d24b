#include "select/pricing.h"

#include <algorithm>
#include <map>

namespace fairlead {
namespace {

constexpr std::size_t kBufferedOnNode = 8 << 10;
constexpr std::size_t kBufferedOffNode = 64 << 10;
/// Once a route uses the host's pipe, every poll pays for it, which a ping-pong does not show. So it must win clearly.
constexpr double kPipeWeight = 1.25;

Cost starting_cost(const Offer& offer, const Route& route) {
  const Cost& wire = offer.wire;
  // Each further fragment costs both ends some work, which is a small part of a latency.
  const Seconds per_byte = wire.per_byte + wire.fixed / 4 / std::max(route.fragment_bytes, 1U);
  switch (route.protocol) {
    case Protocol::kInline:
      return wire;
    case Protocol::kEager:
      return {wire.fixed, per_byte};
    case Protocol::kCopy:  // Offer, grant, data.
      return {3 * wire.fixed, per_byte};
    case Protocol::kRead:
    case Protocol::kStripe:
      break;
  }
  const Cost read = offer.read.value_or(wire);
  return {2 * wire.fixed + read.fixed, read.per_byte};
}

/// One chunk takes the legs and the wire in turn. The others overlap, so the slowest stage sets their pace.
CostCurve pipelined(const StagingLegs& legs, const CostCurve& wire) {
  std::vector<std::size_t> bends = {0, kLeastStagingChunk, kLeastChunksPerPayload * kLeastStagingChunk,
                                    kLeastChunksPerPayload * kMostStagingChunk};
  for (const CostCurve::Piece& piece : wire.pieces()) {
    if (piece.up_to != SIZE_MAX) bends.push_back(piece.up_to);
  }
  std::ranges::sort(bends);
  bends.erase(std::unique(bends.begin(), bends.end()), bends.end());
  // These two give the last slope, well past any size at which the slowest stage changes.
  bends.insert(bends.end(), {16 * bends.back(), 32 * bends.back()});

  std::vector<Sample> samples;
  for (const std::size_t bytes : bends) {
    const std::size_t chunk = std::min(bytes, staging_chunk(bytes));
    const Seconds paced_by_a_leg = wire.at(chunk) + legs.slowest_per_byte * static_cast<double>(bytes - chunk);
    samples.push_back({bytes, legs.all.at(chunk) + std::max(wire.at(bytes), paced_by_a_leg)});
  }
  return CostCurve::through(samples, {});
}

/// No message is cheaper than its share of the wire's time, and past the last sample the pace stays as it was there.
void hold_to_sustained_pace(std::vector<Sample>& samples, const Offer& offer, std::span<const Measurement> measured) {
  std::optional<Seconds> per_byte;
  for (const Measurement& one : measured) {
    if (!is_of(offer, one) || one.sample.bytes < kSustainedBytes) continue;
    per_byte = std::min(per_byte.value_or(Seconds::max()), one.sample.time / one.sample.bytes);
  }
  for (Sample& sample : samples) sample.time = std::max(sample.time, per_byte.value_or(Seconds{}) * sample.bytes);
  if (samples.empty() || samples.back().bytes < kEagerLimit) return;
  // The curve never falls, so after a disturbed sample it is at that one's time.
  samples.push_back({2 * samples.back().bytes, 2 * std::ranges::max(samples, {}, &Sample::time).time});
}

/// The host's wire is unknown. Until it has been measured beside them, it ranks below this rank's own networks.
std::optional<Offer> humbled(Offer pipe, std::span<const Offer> offers, std::span<const Measurement> measured) {
  const Offer* best = nullptr;
  for (const Offer& rival : offers) {
    if (rival.stripe_wire.empty() || rival.max_fragment == 0) continue;
    if (std::ranges::any_of(measured, [&](const Measurement& one) { return is_of(rival, one); })) return std::nullopt;
    if (best == nullptr || rival.wire.per_byte < best->wire.per_byte) best = &rival;
  }
  if (best == nullptr) return std::nullopt;
  const auto below = [](Cost cost) { return Cost{cost.fixed * kPipeWeight, cost.per_byte * kPipeWeight}; };
  pipe.wire = below(starting_cost(*best, {0, Protocol::kEager, largest_payload(best->max_fragment)}));
  if (pipe.read) pipe.read = {4 * pipe.wire.fixed, pipe.wire.per_byte};
  return pipe;
}

CostCurve after(Cost leg, const CostCurve& curve) {
  std::vector<Sample> samples = {{0, leg.at(0) + curve.at(0)}};
  for (const CostCurve::Piece& piece : curve.pieces()) {
    const std::size_t bytes = piece.up_to == SIZE_MAX ? 2 * samples.back().bytes + (1 << 20) : piece.up_to;
    if (bytes > samples.back().bytes) samples.push_back({bytes, leg.at(bytes) + curve.at(bytes)});
  }
  return CostCurve::through(samples, {});
}

CostCurve price(const Offer& offer, const Route& route, bool on_node, std::span<const Measurement> measured) {
  const Cost start = starting_cost(offer, route);
  const RouteName name = route_name(offer.transport, offer.ordinal, route);
  std::vector<Sample> samples;
  for (const Measurement& measurement : measured) {
    if (measurement.route == name) samples.push_back(measurement.sample);
  }
  if (!on_node) hold_to_sustained_pace(samples, offer, measured);
  for (Sample& sample : samples) sample.time *= offer.uses_pipe ? kPipeWeight : 1;
  const CostCurve cost = samples.empty() ? CostCurve(start) : CostCurve::through(samples, start.per_byte);
  return offer.staging && route.protocol != Protocol::kRead ? pipelined(*offer.staging, cost) : cost;
}

}  // namespace

bool is_of(const Offer& offer, const Measurement& one) {
  return one.route.ordinal == offer.ordinal && one.route.transport == route_name(offer.transport, 0, {}).transport;
}

Cost cost_line(double latency_seconds, double bytes_per_second) {
  return {Seconds(latency_seconds), Seconds(1 / std::max(bytes_per_second, 1.0))};
}

std::uint32_t largest_payload(std::size_t max_fragment) {
  const std::size_t room = std::min<std::size_t>(max_fragment - kFragmentHeaderBytes, 1 << 30);
  return static_cast<std::uint32_t>(room / 64 * 64);
}

Situation situation_of(bool on_node, fairlead_memory_kind memory, bool contiguous) {
  return {on_node, memory, contiguous, on_node ? kBufferedOnNode : kBufferedOffNode};
}

RouteName route_name(std::string_view transport, std::uint32_t ordinal, const Route& route) {
  RouteName name{.ordinal = ordinal, .fragment_bytes = route.fragment_bytes, .protocol = route.protocol};
  transport.copy(name.transport.data(), name.transport.size());
  return name;
}

void confine_gpu_reads(std::span<Offer> offers, Seconds link_per_byte) {
  constexpr double kAsGoodAsFull = 0.9;
  std::map<unsigned, double> shares;  // Of the link, by turn.
  for (const Offer& offer : offers) {
    if (!offer.adapter_turn || !offer.read) continue;
    double& share = shares[*offer.adapter_turn];
    share = std::max(share, link_per_byte / offer.read->per_byte);
  }
  double filled = 0;
  auto spare = shares.begin();
  for (; spare != shares.end() && filled < kAsGoodAsFull; ++spare) filled += spare->second;
  if (spare == shares.end()) return;
  for (Offer& offer : offers) {
    if (offer.adapter_turn >= spare->first) offer.read.reset();
  }
}

std::vector<Candidate> price_routes(std::span<const Offer> offers, const Situation& situation,
                                    std::span<const Measurement> measured) {
  std::vector<Candidate> candidates;
  for (const Offer& offer : offers) {
    const std::optional<Offer> humble = offer.uses_pipe ? humbled(offer, offers, measured) : std::nullopt;
    const auto add = [&](Protocol protocol, std::uint32_t fragment_bytes, std::size_t max_bytes) {
      const Route route{offer.rail, protocol, fragment_bytes};
      CostCurve cost =
          humble ? price(*humble, route, situation.on_node, {}) : price(offer, route, situation.on_node, measured);
      if (offer.surcharge) cost = after(*offer.surcharge, cost);
      candidates.push_back({route, offer.transport, offer.device, max_bytes, std::move(cost)});
    };
    const std::uint32_t largest = offer.max_fragment != 0 ? largest_payload(offer.max_fragment) : 0;
    if (largest != 0) {
      add(Protocol::kInline, largest, std::min<std::size_t>(largest, kEagerLimit));
      add(Protocol::kEager, largest, kEagerLimit);
      add(Protocol::kCopy, largest, SIZE_MAX);
    }
    if (offer.read && situation.contiguous) add(Protocol::kRead, largest, SIZE_MAX);
  }
  return candidates;
}

bool is_sound(std::span<const Range> ranges, std::span<const Candidate> candidates) {
  const auto offered = [&](const Range& range) {
    return std::ranges::any_of(
        candidates, [&](const Candidate& one) { return one.route == range.route && range.up_to <= one.max_bytes; });
  };
  return !ranges.empty() && ranges.back().up_to == SIZE_MAX && std::ranges::all_of(ranges, offered);
}

}  // namespace fairlead
