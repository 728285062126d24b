#include "explain/replay.h"

#include <algorithm>
#include <utility>

namespace fairlead::explain {
namespace {

/// Whether a core does the copying, so that a member's messages go one after another.
bool occupies_core(const RankRoutes::Trip& trip) {
  const Declaration& transport = *trip.way.transport;
  const Cost& best = trip.candidate.route.protocol == Protocol::kRead ? transport.best_read : transport.best_wire;
  return best.per_byte > Seconds(0);
}

}  // namespace

Replay::Replay(RankRoutes& routes)
    : routes_(routes), sample_(routes.ranks()), lanes_(2 * routes.graph().links().size()) {}

// With a peer outside the sample, only the near half of the path counts: the far half mirrors another's near half.
void Replay::load_lanes(const RankRoutes::Crossings& crossings, int mine, int peer, bool is_inbound,
                        std::size_t bytes) {
  if (bytes == 0) return;
  const bool leaves_sample = !sample_.has(peer);
  for (const RankRoutes::Crossing& crossing : crossings) {
    if (leaves_sample && !crossing.is_near) continue;
    const std::uint32_t index = crossing.lane ^ (is_inbound ? 1U : 0U);
    Lane& lane = lanes_[index];
    if (lane.bytes == 0) loaded_.push_back(index);
    lane.bytes += static_cast<double>(bytes) * crossing.share;
    if (!leaves_sample || mine >= sample_.first()) continue;
    lane = {lane.bytes, std::min(lane.lowest, mine), std::max(lane.highest, mine), peer, bytes};
  }
}

/// How many members lie behind a link for each one that is in the sample.
double Replay::crowd_on(topology::LinkId link, const Lane& lane) {
  if (const auto known = crowds_.find(link); known != crowds_.end()) return known->second;
  double all = 0;
  double sampled = 0;
  for (int member = 0; member < routes_.ranks(); ++member) {
    if (member == lane.peer) continue;
    const RankRoutes::Crossings& crossings = routes_.trip(lane.peer, member, lane.message_bytes).crossings;
    if (std::ranges::none_of(crossings, [link](const auto& one) { return one.lane / 2U == link; })) continue;
    ++all;
    if (sample_.has(member)) ++sampled;
  }
  return crowds_[link] = sampled == 0 ? 1 : all / sampled;
}

Seconds Replay::drain_lanes() {
  Seconds longest{};
  topology::LinkId busiest = 0;
  for (const std::uint32_t index : loaded_) {
    const Lane lane = std::exchange(lanes_[index], {});
    const topology::LinkId link = index / 2;
    // What members all through the sample do, those beyond it do too.
    const bool is_common = lane.highest >= 0 && 2 * (lane.highest - lane.lowest) >= sample_.first();
    const Seconds time =
        routes_.graph().link(link).type.cost.per_byte * lane.bytes * (is_common ? crowd_on(link, lane) : 1);
    if (!held_up_by_[link]) held_up_by_[link] = Seconds{};
    if (time > longest) std::tie(longest, busiest) = std::pair(time, link);
  }
  if (!loaded_.empty()) held_up_by_[busiest] = held_up_by_[busiest].value_or(Seconds{}) + longest;
  loaded_.clear();
  return longest;
}

Seconds Replay::price_wave(std::span<const Message> messages, double overhead, Outcome& outcome) {
  efforts_.assign(2 * static_cast<std::size_t>(sample_.slots()), {});
  Seconds flight{};
  Seconds streaming{};
  const Way* last_way = nullptr;
  for (const auto& [from, to, bytes] : messages) {
    // Paths are searched from the sample's members alone; the way in is the way out, reversed.
    const bool is_inbound = !sample_.has(from);
    const auto [mine, peer] = is_inbound ? std::pair(to, from) : std::pair(from, to);
    const RankRoutes::Trip trip = routes_.trip(mine, peer, bytes);
    load_lanes(trip.crossings, mine, peer, is_inbound, bytes);
    if (std::exchange(last_way, &trip.way) != &trip.way) outcome.transports.insert(trip.way.name);

    const Seconds fixed = trip.candidate.cost.at(0);
    const Seconds moving = trip.candidate.cost.at(bytes) - fixed;
    flight = std::max(flight, fixed * (1 - overhead));
    streaming = std::max(streaming, moving);
    for (const auto& [member, direction] : {std::pair(from, 0), std::pair(to, 1)}) {
      if (!sample_.has(member)) continue;
      Effort& effort = efforts_[2 * sample_.slot_of(member) + direction];
      effort.handling += fixed * overhead;
      if (occupies_core(trip)) effort.copying += moving;
    }
  }
  const Seconds handling = std::ranges::max(efforts_, {}, &Effort::handling).handling;
  const Seconds copying = std::ranges::max(efforts_, {}, &Effort::copying).copying;
  return flight + handling + std::max({streaming, copying, drain_lanes()});
}

Outcome Replay::run(collective::Algorithm algorithm, const collective::Problem& problem) {
  Outcome outcome;
  held_up_by_.assign(routes_.graph().links().size(), std::nullopt);
  for_each_wave(algorithm, problem, sample_, [&](std::span<const Message> messages, Seconds work) {
    outcome.time += work + price_wave(messages, problem.model.overhead, outcome);
    if (!messages.empty()) ++outcome.waves;
  });
  for (topology::LinkId link = 0; link < held_up_by_.size(); ++link) {
    if (!held_up_by_[link]) continue;
    outcome.links.push_back(link);
    if (!outcome.busiest_link || held_up_by_[link] > held_up_by_[*outcome.busiest_link]) outcome.busiest_link = link;
  }
  return outcome;
}

}  // namespace fairlead::explain
