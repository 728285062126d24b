#include "select/route_planner.h"

#include <algorithm>

#include "base/error.h"
#include "base/words.h"
#include "fairlead/transport.h"
#include "select/stripes.h"

namespace fairlead {

using topology::DeviceId;
using topology::Passage;
using topology::Path;

namespace {

constexpr std::uint32_t kHost = 1U << FAIRLEAD_MEMORY_HOST;
constexpr std::uint32_t kGpu = 1U << FAIRLEAD_MEMORY_GPU;

bool covers(std::uint32_t kinds, std::uint32_t wanted) { return (kinds & wanted) == wanted; }

fairlead_memory_kind memory_at(const topology::Graph& graph, DeviceId endpoint) {
  return graph.device(endpoint).kind == topology::DeviceKind::gpu ? FAIRLEAD_MEMORY_GPU : FAIRLEAD_MEMORY_HOST;
}

Cost no_better_than(Cost best, Seconds latency, double bytes_per_second) {
  return {std::max(best.fixed, latency), std::max(best.per_byte, Seconds(1 / bytes_per_second))};
}

std::string why_no_passage(const Declaration& transport, const std::vector<std::string>& present, bool on_node) {
  const auto serves = [&](std::string_view kind) { return std::ranges::count(transport.links, kind) != 0; };
  if (on_node && serves(topology::link_kind::kPcie)) {
    return "peer-to-peer needs two GPUs under one PCIe switch, or a GPU and a CPU";
  }
  std::vector<std::string> kinds;
  std::ranges::copy_if(present, std::back_inserter(kinds), serves);
  if (on_node && std::ranges::all_of(transport.links, topology::is_network)) {
    return "both ends are on one node, whose traffic does not go out by an adapter";
  }
  if (kinds.empty()) return concat("the machine has no link that it serves (", join(transport.links, ", "), ")");
  if (!on_node) std::erase(kinds, topology::link_kind::kMemory);
  if (kinds.empty()) return "no network joins the two nodes";
  return concat("the ends are not in one ", join(kinds, " or "), " domain");
}

void add_stripe(RoutePlan& plan) {
  std::optional<Candidate> stripe = price_stripe(plan.offers, plan.candidates);
  if (!stripe) return;
  std::vector<std::size_t> members;
  for (const Candidate* member : stripe_members(plan.offers, plan.candidates)) {
    members.push_back(member - plan.candidates.data());
  }
  Way way = plan.ways[members.front()];
  way.members = std::move(members);
  plan.ways.push_back(std::move(way));
  plan.candidates.push_back(std::move(*stripe));
}

/// A job chooses as if its rails shared no link, but takes the time that the links allow.
void hold_stripe_to_its_links(RoutePlan& plan, const topology::Graph& graph) {
  if (plan.ways.back().members.empty()) return;
  CostCurve& cost = plan.candidates.back().cost;
  const Cost line = cost.pieces().back().cost;
  cost = CostCurve(no_better_than(line, {}, plan.stripe_bytes_per_second(graph, plan.ways.back())));
}

}  // namespace

struct RoutePlanner::Ends {
  DeviceId from;
  DeviceId to;
  std::uint32_t memories;  ///< As bits.
};

std::size_t RoutePlan::chosen_for(std::size_t bytes) const {
  const Route& route = std::ranges::lower_bound(ranges, bytes, {}, &Range::up_to)->route;
  return std::ranges::find(candidates, route, &Candidate::route) - candidates.begin();
}

double RoutePlan::stripe_bytes_per_second(const topology::Graph& graph, const Way& stripe) const {
  std::vector<Path> paths;
  paths.reserve(stripe.members.size());
  for (const std::size_t member : stripe.members) paths.push_back(ways[member].path);
  return combined_bytes_per_second(graph, paths);
}

RoutePlanner::RoutePlanner(const topology::Graph& graph, const RouteTerms& terms)
    : graph_(graph), terms_(terms), finder_(graph) {
  const auto stager = std::ranges::find_if(terms.declarations, [&](const Declaration& one) {
    return covers(one.stages, kGpu) && !terms.barred.contains(one.name);
  });
  if (stager != terms.declarations.end()) stager_ = &*stager;
}

std::optional<Path> RoutePlanner::staged_path(DeviceId from, const Path& between, DeviceId to) {
  const Path* out = finder_.to_host(from);
  const Path* in = finder_.to_host(to);
  if (out == nullptr || in == nullptr) return std::nullopt;
  Path path = *out;
  path.append(between).append(in->reversed());
  return path;
}

std::optional<Path> RoutePlanner::retrace(const Way& way, DeviceId from, DeviceId to) {
  std::vector<Passage> passages = finder_.passages(from, to, way.link_kind, way.passage + 1);
  if (passages.size() <= way.passage) return std::nullopt;
  Passage& passage = passages.back();
  if (!way.staged) return std::move(passage.direct);
  return passage.hosted ? staged_path(from, *passage.hosted, to) : std::nullopt;
}

void RoutePlanner::add_rail(RoutePlan& plan, const Ends& ends, const Way& way, const Passage& passage) {
  const Declaration& transport = *way.transport;
  const auto cost_over = [&](const Path& path, Cost best) {
    return no_better_than(best, passage.latency, bytes_per_second(graph_, path));
  };
  const std::size_t rail = plan.offers.size();
  if (rail > UINT8_MAX) return;
  Offer offer;
  offer.rail = static_cast<std::uint8_t>(rail);
  offer.transport = transport.name;
  offer.device = graph_.device(passage.port).name;
  offer.ordinal = transport.uses_pipe ? 0 : passage.ordinal;
  offer.max_fragment = transport.carries != 0 ? transport.max_fragment : 0;
  offer.uses_pipe = transport.uses_pipe;
  if (!transport.uses_pipe && way.link_kind != topology::link_kind::kMemory) {
    offer.stripe_wire = concat(way.link_kind, " of ", offer.device);
  }
  offer.wire = cost_over(passage.direct ? *passage.direct : passage.hosted.value_or(Path{}), transport.best_wire);

  Way direct = way;
  direct.path = passage.direct.value_or(Path{});
  if (passage.direct && covers(transport.reads, ends.memories) &&
      std::ranges::count(transport.read_links, way.link_kind) != 0) {
    offer.read = cost_over(direct.path, transport.best_read);
    offer.read->fixed += passage.gpu_delay;
    if (plan.situation.memory == FAIRLEAD_MEMORY_GPU && topology::is_network(way.link_kind)) {
      offer.adapter_turn = static_cast<unsigned>(way.passage);
    }
  }
  std::optional<Way> of_fragments;
  if (passage.direct && covers(transport.carries, ends.memories)) {
    offer.wire.fixed += passage.gpu_delay;
    of_fragments = direct;
  } else if (passage.hosted && covers(transport.carries, kHost) && stager_ != nullptr) {
    StagingLegs& staging = offer.staging.emplace();
    for (const DeviceId end : {ends.from, ends.to}) {
      const Path& leg = *finder_.to_host(end);
      if (!leg.hops.empty()) staging.add({latency(graph_, leg), Seconds(1 / bytes_per_second(graph_, leg))});
    }
    offer.wire = cost_over(*passage.hosted, transport.best_wire);
    of_fragments = Way{&transport,
                       way.link_kind,
                       way.passage,
                       true,
                       concat(stager_->name, "+", transport.name),
                       staged_path(ends.from, *passage.hosted, ends.to).value_or(Path{})};
  }

  for (Candidate& candidate : price_routes({&offer, 1}, plan.situation, terms_.measured[plan.situation.on_node])) {
    if (candidate.route.protocol == Protocol::kRead) {
      plan.ways.push_back(direct);
    } else if (of_fragments) {
      plan.ways.push_back(*of_fragments);
    } else {
      continue;
    }
    plan.candidates.push_back(std::move(candidate));
  }
  if (!plan.candidates.empty() && plan.candidates.back().route.rail == rail) plan.offers.push_back(std::move(offer));
}

void RoutePlanner::leave_spare_adapters_out(RoutePlan& plan, const Ends& ends) {
  const Path* leg = finder_.to_host(ends.from);
  if (leg == nullptr || leg->hops.empty()) return;
  confine_gpu_reads(plan.offers, Seconds(1 / bytes_per_second(graph_, *leg)));
  for (auto index = std::ssize(plan.candidates); index-- != 0;) {
    const Route& route = plan.candidates[index].route;
    if (route.protocol != Protocol::kRead || plan.offers[route.rail].read) continue;
    plan.candidates.erase(plan.candidates.begin() + index);
    plan.ways.erase(plan.ways.begin() + index);
  }
}

/// Returns why the transport has no route without staging, if it has none.
std::string RoutePlanner::add_transport(RoutePlan& plan, const Ends& ends, const Declaration& transport) {
  const bool on_node = plan.situation.on_node;
  if (const auto bar = terms_.barred.find(transport.name); bar != terms_.barred.end()) return bar->second;
  if (transport.peers == Declaration::Peers::kOnNode && !on_node) return "the ends are on different nodes";
  if (transport.peers == Declaration::Peers::kOffNode && on_node) return "it serves only ranks on different nodes";
  if (covers(ends.memories, kHost) && !covers(transport.carries | transport.reads, kHost)) {
    return "it does not serve host memory";
  }
  const std::size_t first = plan.ways.size();
  bool has_passage = false;
  bool has_direct_passage = false;
  for (const std::string& kind : transport.links) {
    const auto passages = finder_.passages(ends.from, ends.to, kind, transport.uses_pipe ? 1 : FAIRLEAD_MAX_RAILS);
    for (std::size_t i = 0; i < passages.size(); ++i) {
      add_rail(plan, ends, {&transport, kind, i, false, transport.name, {}}, passages[i]);
      has_passage = true;
      has_direct_passage |= passages[i].direct.has_value();
    }
  }
  const std::span<const Way> added = std::span(plan.ways).subspan(first);
  if (!std::ranges::all_of(added, &Way::staged)) return {};
  if (!has_passage) return why_no_passage(transport, finder_.kinds(), on_node);

  std::string reason = "it cannot take this GPU memory in place";
  if (!covers(transport.carries | transport.reads, kGpu)) {
    reason = "it does not serve GPU memory";
  } else if (!has_direct_passage) {
    reason = "a CPU lies between the GPU and every adapter, at one end or both";
  }
  return reason + (added.empty() ? ", and no transport may stage it" : concat("; see ", added.front().name));
}

RoutePlan RoutePlanner::plan(DeviceId from, DeviceId to, bool contiguous) {
  const Ends ends{from, to, 1U << memory_at(graph_, from) | 1U << memory_at(graph_, to)};
  RoutePlan plan;
  plan.situation =
      situation_of(graph_.device(from).node == graph_.device(to).node, memory_at(graph_, from), contiguous);
  // The earlier candidate wins a tie, which the host's pipe should lose.
  for (const bool uses_pipe : {false, true}) {
    for (const Declaration& transport : terms_.declarations) {
      if (transport.uses_pipe != uses_pipe) continue;
      std::string reason = add_transport(plan, ends, transport);
      if (!reason.empty()) plan.rejections.push_back({transport.name, std::move(reason)});
    }
  }
  for (const auto& [name, reason] : terms_.barred) {
    if (std::ranges::count(terms_.declarations, name, &Declaration::name) == 0)
      plan.rejections.push_back({name, reason});
  }
  if (plan.candidates.empty()) return plan;
  leave_spare_adapters_out(plan, ends);
  if (terms_.stripes) add_stripe(plan);
  plan.ranges = terms_.selector->plan(plan.situation, plan.candidates);
  if (!is_sound(plan.ranges, plan.candidates)) {
    throw Error("the selector chose a route that is not open, or left some size without one");
  }
  hold_stripe_to_its_links(plan, graph_);
  return plan;
}

}  // namespace fairlead
