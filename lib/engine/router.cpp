#include "engine/router.h"

#include <algorithm>

#include "base/error.h"
#include "engine/wire.h"
#include "select/learner.h"
#include "select/stripes.h"

namespace fairlead {
namespace {

constexpr std::uint32_t kOnlyLoopback = 1 << Rails::kLoopback;
constexpr Cost kProhibitive{Seconds(1e6), Seconds(1)};

static_assert(sizeof(wire::Seal) + sizeof(wire::LongHeader) <= kFragmentHeaderBytes);

Offer offer_of(const Rail& rail, fairlead_memory_kind kind, bool refuses_reads) {
  const fairlead_rail_info& info = rail.info;
  Offer offer;
  offer.rail = rail.index;
  offer.transport = rail.transport;
  offer.device = info.device;
  offer.ordinal = rail.ordinal;
  offer.max_fragment = info.max_fragment;
  if (rail.moves_pieces()) offer.stripe_wire = rail.wire();
  offer.uses_pipe = rail.pipe.has_value();
  offer.wire = cost_line(info.latency_seconds, info.bytes_per_second);
  if (rail.can_read(kind) && !refuses_reads) {
    offer.read = cost_line(info.read_latency_seconds, info.read_bytes_per_second);
  }
  return offer;
}

void adapt_to_gpu(std::vector<Offer>& offers, const GpuSite& gpu) {
  for (Offer& offer : offers) {
    offer.staging.emplace().add(gpu.leg);
    if (const auto turn = gpu.adapter_turns.find(offer.rail); turn != gpu.adapter_turns.end()) {
      offer.adapter_turn = turn->second;
    }
  }
  confine_gpu_reads(offers, gpu.leg.per_byte);
}

std::vector<Range> plan_for_self(const Rail& loopback, const Situation& situation) {
  const std::uint32_t fragment = largest_payload(loopback.info.max_fragment);
  const Protocol large =
      situation.contiguous && loopback.can_read(situation.memory) ? Protocol::kRead : Protocol::kCopy;
  return {{situation_of(true, situation.memory, true).buffered_bytes, {loopback.index, Protocol::kInline, fragment}},
          {SIZE_MAX, {loopback.index, large, fragment}}};
}

}  // namespace

RouteName Router::name_of(const Route& route) const {
  const Rail& rail = rails_[route.rail];
  return route_name(rail.transport, rail.ordinal, route);
}

double Router::bytes_per_second(bool on_node, const Rail& rail) const {
  const Situation usual = situation(on_node, FAIRLEAD_MEMORY_HOST, true);
  const std::vector<Candidate> open = starting_candidates(offers({on_node, 1U << rail.index}, usual), usual);
  if (open.empty()) return std::max(rail.info.read_bytes_per_second, 1.0);
  const auto pace = [](const Candidate& one) {
    return one.max_bytes == SIZE_MAX ? time_per_byte(one.cost) : Seconds::max();
  };
  return 1 / pace(std::ranges::min(open, {}, pace)).count();
}

std::optional<Seconds> Router::best_measured_time(bool on_node, std::size_t bytes) const {
  Reach reach{on_node};
  for (std::size_t index = 0; index < rails_.size(); ++index) {
    const Offer offer = offer_of(rails_[index], FAIRLEAD_MEMORY_HOST, false);
    const auto is_its = [&](const Measurement& one) { return is_of(offer, one); };
    if (std::ranges::any_of(measured_[on_node], is_its)) reach.rails |= 1U << index;
  }
  std::optional<Seconds> best;
  for (const Candidate& one : candidates(reach, situation(on_node, FAIRLEAD_MEMORY_HOST, true))) {
    if (bytes <= one.max_bytes) best = std::min(best.value_or(Seconds::max()), one.cost.at(bytes));
  }
  return best;
}

std::vector<Offer> Router::offers(const Reach& reach, const Situation& situation) const {
  std::vector<Offer> offers;
  for (std::size_t index = 0; index < rails_.size(); ++index) {
    if ((reach.rails >> index & 1) == 0) continue;
    const bool refuses_reads = (reach.refusing_reads >> index & 1) != 0;
    offers.push_back(offer_of(rails_[index], situation.memory, refuses_reads));
    if (situation.memory == FAIRLEAD_MEMORY_CXL && config_.slow_memory) {
      offers.back().surcharge = config_.slow_memory->surcharge();
    }
  }
  if (situation.memory == FAIRLEAD_MEMORY_GPU && gpu_) adapt_to_gpu(offers, *gpu_);
  return offers;
}

std::vector<Candidate> Router::starting_candidates(std::span<const Offer> offers, const Situation& situation) const {
  std::vector<Candidate> open = price_routes(offers, situation, measured_[situation.on_node]);
  // Where staging is barred and nothing else is left, the stager says so to the first message that needs it.
  const auto is_staged = [](const Candidate& one) { return one.route.protocol != Protocol::kRead; };
  if (situation.memory == FAIRLEAD_MEMORY_GPU && !config_.staging.allowed && !std::ranges::all_of(open, is_staged)) {
    std::erase_if(open, is_staged);
  }
  return open;
}

std::vector<Candidate> Router::candidates(const Reach& reach, const Situation& situation) const {
  const std::vector<Offer> offered = offers(reach, situation);
  std::vector<Candidate> open = starting_candidates(offered, situation);
  const auto entry = tables_.find(reach);
  if (entry != tables_.end() && entry->second.learner_) entry->second.learner_->reprice(open);
  if (auto stripe = price_stripe(offered, open)) open.push_back(std::move(*stripe));
  return open;
}

std::vector<Range> Router::select(const Situation& situation, const std::vector<Candidate>& open) const {
  std::vector<Range> ranges = config_.selector->plan(situation, open);
  // A wrong plan would overrun a fragment, so a selector's word is not taken for it.
  if (!is_sound(ranges, open)) fatal("the selector chose a route that is not open, or left some size without one");
  return ranges;
}

std::vector<Range> Router::plan(const Reach& reach, const Situation& situation) const {
  if (reach.rails == kOnlyLoopback) return plan_for_self(rails_[Rails::kLoopback], situation);
  return select(situation, candidates(reach, situation));
}

std::shared_ptr<Learner> Router::learner_for(const Reach& reach) const {
  if (!config_.learns) return nullptr;
  std::vector<Learner::Entrant> entrants;
  for (std::size_t index = 0; index < rails_.size(); ++index) {
    if ((reach.rails >> index & 1) != 0 && rails_[index].carries()) entrants.push_back({rails_[index].index, {}});
  }
  // Within a node the host goes through the same memory, and merely trying it would make every poll dearer.
  if (std::ranges::any_of(entrants, [&](const auto& one) { return rails_[one.rail].node_only(); })) {
    std::erase_if(entrants, [&](const auto& one) { return rails_[one.rail].pipe.has_value(); });
  }
  if (entrants.size() < 2) return nullptr;

  const Situation usual = situation(reach.on_node, FAIRLEAD_MEMORY_HOST, true);
  std::vector<Candidate> open = starting_candidates(offers(reach, usual), usual);
  for (Learner::Entrant& entrant : entrants) {
    std::vector<Candidate> rigged = open;
    for (Candidate& candidate : rigged) {
      if (candidate.route.rail != entrant.rail) candidate.cost = CostCurve(kProhibitive);
    }
    entrant.ranges = select(usual, rigged);
  }
  return std::make_shared<Learner>(std::move(open), std::move(entrants));
}

void Router::restart(RouteTable& table, const Reach& reach) {
  table.learner_ = learner_for(reach);
  fill(table, reach);
}

bool Router::plan_timing(Transfer& transfer, unsigned turn) {
  // A stripe measures its rails for itself.
  if (transfer.route.protocol == Protocol::kStripe) return false;
  const auto route = tables_.at(transfer.reach).learner_->route_to_time(transfer.route, transfer.bytes, turn);
  if (!route) return false;
  transfer.route = *route;
  rails_.heat(rails_[route->rail]);
  return true;
}

void Router::observe(const Transfer& transfer, std::optional<Seconds> time) {
  RouteTable& table = tables_.at(transfer.reach);
  const Route usual = table.choose(Buffer::of(nullptr, transfer.bytes));
  if (usual.protocol == Protocol::kStripe) return;
  if (table.learner_->observe(transfer.route, usual, transfer.bytes, time)) fill(table, transfer.reach);
}

void Router::fill(RouteTable& table, const Reach& reach) {
  const std::array occurs = {true, config_.memory != nullptr, config_.memory != nullptr || config_.slow_memory};
  for (std::size_t kind = 0; kind < occurs.size(); ++kind) {
    if (!occurs[kind]) continue;
    for (const bool contiguous : {false, true}) {
      auto& ranges = table.ranges_[kind][contiguous];
      ranges = plan(reach, situation(reach.on_node, static_cast<fairlead_memory_kind>(kind), contiguous));
      for (const Range& range : ranges) {
        if (rails_[range.route.rail].carries()) rails_.heat(rails_[range.route.rail]);
      }
    }
  }
  const auto pace = [](const Candidate& one) {
    return one.route.protocol == Protocol::kCopy ? time_per_byte(one.cost) : Seconds::max();
  };
  table.bulk_rail_ =
      std::ranges::min(candidates(reach, situation(reach.on_node, FAIRLEAD_MEMORY_HOST, false)), {}, pace).route.rail;
}

const RouteTable& Router::table_for(const Reach& reach) {
  const auto [entry, is_new] = tables_.try_emplace(reach);
  if (is_new) restart(entry->second, reach);
  return entry->second;
}

void Router::learn(bool on_node, std::vector<Measurement> measurements, std::string profile) {
  profiles_[on_node] = std::move(profile);
  measured_[on_node] = std::move(measurements);
  rails_.cool();
  for (auto& [reach, table] : tables_) restart(table, reach);
}

void Router::meet_gpu(const fairlead_gpu_info& gpu, const void* address) {
  for (std::size_t index = 0; index < rails_.size(); ++index) {
    Rail& rail = rails_[index];
    if (rail.table.meet_gpu != nullptr) rail.table.meet_gpu(rail.handle, address, &rail.info);
  }
  gpu_ = survey_gpu(gpu, config_, rails_);
  for (auto& [reach, table] : tables_) fill(table, reach);
}

void Router::cool() {
  rails_.cool();
  for (auto& [reach, table] : tables_) fill(table, reach);
}

std::vector<Decision> Router::decisions() const {
  std::vector<Decision> decisions;
  for (const auto& [reach, table] : tables_) {
    if (reach.rails == kOnlyLoopback) continue;
    const Situation usual = situation(reach.on_node, FAIRLEAD_MEMORY_HOST, true);
    decisions.push_back({usual, candidates(reach, usual), table.ranges_[FAIRLEAD_MEMORY_HOST][1],
                         !measured_[reach.on_node].empty(), profiles_[reach.on_node],
                         table.learner_ && table.learner_->has_learned()});
  }
  return decisions;
}

}  // namespace fairlead
