#include "engine/router.h"

#include <algorithm>

#include "base/error.h"
#include "engine/wire.h"

namespace fairlead {
namespace {

constexpr std::size_t kBufferedOnNode = 8 << 10;
constexpr std::size_t kBufferedOffNode = 64 << 10;
constexpr std::uint32_t kOnlyLoopback = 1 << Rails::kLoopback;
/// Once a route uses the host's pipe, every poll pays for it, which a ping-pong does not show. So it must win clearly.
constexpr double kPipeWeight = 1.25;

std::uint32_t largest_payload(const Rail& rail) {
  const std::size_t room = std::min<std::size_t>(rail.info.max_fragment - sizeof(wire::LongHeader), 1 << 30);
  return static_cast<std::uint32_t>(room / 64 * 64);
}

Cost line(double latency_seconds, double bytes_per_second) {
  return {Seconds(latency_seconds), Seconds(1 / std::max(bytes_per_second, 1.0))};
}

Cost starting_cost(const Rail& rail, const Route& route) {
  const Cost wire = line(rail.info.latency_seconds, rail.info.bytes_per_second);
  // Each further fragment costs both ends some work, which is a small part of a latency.
  const Seconds per_byte = wire.per_byte + wire.fixed / 4 / route.fragment_bytes;
  switch (route.protocol) {
    case Protocol::kInline:
      return wire;
    case Protocol::kEager:
      return {wire.fixed, per_byte};
    case Protocol::kCopy:  // Offer, grant, data.
      return {3 * wire.fixed, per_byte};
    case Protocol::kRead:
      break;
  }
  const Cost read = line(rail.info.read_latency_seconds, rail.info.read_bytes_per_second);
  return {2 * wire.fixed + read.fixed, read.per_byte};
}

CostCurve after(Cost leg, const CostCurve& curve) {
  std::vector<Sample> samples = {{0, leg.at(0) + curve.at(0)}};
  for (const CostCurve::Piece& piece : curve.pieces()) {
    const std::size_t bytes = piece.up_to == SIZE_MAX ? 2 * samples.back().bytes + (1 << 20) : piece.up_to;
    if (bytes > samples.back().bytes) samples.push_back({bytes, leg.at(bytes) + curve.at(bytes)});
  }
  return CostCurve::through(samples, {});
}

bool reads_in_place(const Rail& rail, const Situation& situation) {
  return situation.contiguous && rail.can_read(situation.memory);
}

std::vector<Range> plan_for_self(const Rail& loopback, const Situation& situation) {
  const std::uint32_t fragment = largest_payload(loopback);
  const Protocol large = reads_in_place(loopback, situation) ? Protocol::kRead : Protocol::kCopy;
  return {{kBufferedOnNode, {loopback.index, Protocol::kInline, fragment}},
          {SIZE_MAX, {loopback.index, large, fragment}}};
}

/// A wrong plan would overrun a fragment, so a selector's word is not taken for it.
bool is_sound(const std::vector<Range>& ranges, const std::vector<Candidate>& candidates) {
  const auto offered = [&](const Range& range) {
    return std::ranges::any_of(
        candidates, [&](const Candidate& one) { return one.route == range.route && range.up_to <= one.max_bytes; });
  };
  return !ranges.empty() && ranges.back().up_to == SIZE_MAX && std::ranges::all_of(ranges, offered);
}

}  // namespace

Situation Router::situation(bool on_node, fairlead_memory_kind memory, bool contiguous) {
  return {on_node, memory, contiguous, on_node ? kBufferedOnNode : kBufferedOffNode};
}

RouteName Router::name_of(const Route& route) const {
  const Rail& rail = rails_[route.rail];
  RouteName name{.ordinal = rail.ordinal, .fragment_bytes = route.fragment_bytes, .protocol = route.protocol};
  rail.transport.copy(name.transport.data(), name.transport.size());
  return name;
}

CostCurve Router::price(const Route& route, bool on_node) const {
  const Cost start = starting_cost(rails_[route.rail], route);
  const RouteName name = name_of(route);
  const double weight = rails_[route.rail].pipe ? kPipeWeight : 1;
  std::vector<Sample> samples;
  for (const Measurement& measurement : measured_[on_node]) {
    if (measurement.route == name) samples.push_back({measurement.sample.bytes, measurement.sample.time * weight});
  }
  return samples.empty() ? CostCurve(start) : CostCurve::through(samples, start.per_byte);
}

std::vector<Candidate> Router::candidates(const Reach& reach, const Situation& situation) const {
  std::vector<Candidate> candidates;
  for (std::size_t index = 0; index < rails_.size(); ++index) {
    if ((reach.rails >> index & 1) == 0) continue;
    const Rail& rail = rails_[index];
    const auto offer = [&](Protocol protocol, std::uint32_t fragment_bytes, std::size_t max_bytes) {
      const Route route{rail.index, protocol, fragment_bytes};
      CostCurve cost = price(route, situation.on_node);
      if (situation.memory == FAIRLEAD_MEMORY_GPU && protocol != Protocol::kRead) {
        cost = after(line(config_.memory->latency_seconds, config_.memory->bytes_per_second), cost);
      }
      candidates.push_back({route, rail.transport, rail.info.device, max_bytes, std::move(cost)});
    };
    const std::uint32_t largest = largest_payload(rail);
    offer(Protocol::kInline, largest, std::min<std::size_t>(largest, wire::kEagerLimit));
    // Smaller fragments let the two ends overlap sooner; larger ones cost less each.
    for (const std::uint32_t fragment : {largest, largest / 4 / 64 * 64}) {
      offer(Protocol::kEager, fragment, wire::kEagerLimit);
      offer(Protocol::kCopy, fragment, SIZE_MAX);
    }
    if (reads_in_place(rail, situation) && (reach.refusing_reads >> index & 1) == 0) {
      offer(Protocol::kRead, largest, SIZE_MAX);
    }
  }
  return candidates;
}

std::vector<Range> Router::plan(const Reach& reach, const Situation& situation) const {
  if (reach.rails == kOnlyLoopback) return plan_for_self(rails_[Rails::kLoopback], situation);
  const std::vector<Candidate> open = candidates(reach, situation);
  std::vector<Range> ranges = config_.selector->plan(situation, open);
  if (!is_sound(ranges, open)) fatal("the selector chose a route that is not open, or left some size without one");
  return ranges;
}

void Router::fill(RouteTable& table, const Reach& reach) {
  const std::size_t kinds = config_.memory == nullptr ? 1 : table.ranges_.size();
  for (std::size_t kind = 0; kind < kinds; ++kind) {
    for (const bool contiguous : {false, true}) {
      auto& ranges = table.ranges_[kind][contiguous];
      ranges = plan(reach, situation(reach.on_node, static_cast<fairlead_memory_kind>(kind), contiguous));
      for (const Range& range : ranges) rails_.heat(rails_[range.route.rail]);
    }
  }
}

const RouteTable& Router::table_for(const Reach& reach) {
  const auto [entry, is_new] = tables_.try_emplace(reach);
  if (is_new) fill(entry->second, reach);
  return entry->second;
}

void Router::learn(bool on_node, std::vector<Measurement> measurements) {
  measured_[on_node] = std::move(measurements);
  rails_.cool();
  for (auto& [reach, table] : tables_) fill(table, reach);
}

std::vector<Decision> Router::decisions() const {
  std::vector<Decision> decisions;
  for (const auto& [reach, table] : tables_) {
    if (reach.rails == kOnlyLoopback) continue;
    const Situation usual = situation(reach.on_node, FAIRLEAD_MEMORY_HOST, true);
    decisions.push_back(
        {usual, candidates(reach, usual), table.ranges_[FAIRLEAD_MEMORY_HOST][1], !measured_[reach.on_node].empty()});
  }
  return decisions;
}

}  // namespace fairlead
