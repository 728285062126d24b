#include "explain/rank_routes.h"

#include <algorithm>
#include <boost/container_hash/hash.hpp>

#include "base/error.h"
#include "explain/routes.h"

namespace fairlead::explain {
namespace {

using topology::DeviceId;

std::uint64_t seat_of(const topology::Graph& graph, DeviceId place) {
  std::size_t digest = 0;
  for (const DeviceId device : graph.nodes()[graph.device(place).node].devices) {
    boost::hash_combine(digest, device == place);
    for (const topology::LinkId link : graph.links_of(device)) {
      boost::hash_combine(digest, graph.link(link).type.cost.per_byte.count());
    }
  }
  return digest;
}

bool go_alike(const Way& a, const Way& b) {
  return &a == &b || (a.staged == b.staged && a.passage == b.passage && a.link_kind == b.link_kind);
}

RankRoutes::Crossings crossings_of(const topology::Path& path) {
  RankRoutes::Crossings crossings;
  crossings.reserve(path.hops.size());
  for (const topology::Hop& hop : path.hops) {
    crossings.push_back({hop.lane(), 2 * hop.stage < path.stages(), static_cast<float>(hop.share)});
  }
  return crossings;
}

}  // namespace

RankRoutes::RankRoutes(const topology::Graph& graph, const RouteTerms& terms, std::vector<DeviceId> places)
    : graph_(graph), planner_(graph, terms), places_(std::move(places)), pairs_(places_.size()) {
  for (const DeviceId place : places_) seats_.push_back(seat_of(graph, place));
  for (const std::string& kind : planner_.finder().kinds()) {
    const auto serves = [&](const Declaration& one) { return std::ranges::count(one.links, kind) != 0; };
    const bool is_bus = kind == topology::link_kind::kMemory || kind == topology::link_kind::kPcie;
    if (!is_bus && std::ranges::any_of(terms.declarations, serves)) fabrics_.push_back(kind);
  }
}

RankRoutes::Plan RankRoutes::make_plan(int from, int to) {
  Plan plan{planner_.plan(places_[from], places_[to]), {}};
  require_route(graph_, places_[from], places_[to], plan.routes);
  for (const Range& range : plan.routes.ranges) plan.chosen.push_back(plan.routes.chosen_for(range.up_to));
  return plan;
}

const RankRoutes::Plan& RankRoutes::shared_plan(int from, int to) {
  std::uint64_t joined = 0;
  for (const std::string& kind : fabrics_) {
    joined = 3 * joined + (planner_.finder().joins(places_[from], places_[to], kind) ? 1 : 0);
  }
  const bool on_node = graph_.device(places_[from]).node == graph_.device(places_[to]).node;
  const Likeness likeness{seats_[from], seats_[to], on_node, joined};
  const auto known = shared_.find(likeness);
  return (known != shared_.end() ? known : shared_.emplace(likeness, make_plan(from, to)).first)->second;
}

RankRoutes::Trip RankRoutes::trip(int from, int to, std::size_t bytes) {
  pairs_[from].resize(places_.size());
  Pair& pair = pairs_[from][to];
  if (pair.plan == nullptr) pair.plan = &shared_plan(from, to);
  const RoutePlan& routes = pair.plan->routes;
  const auto range = std::ranges::lower_bound(routes.ranges, bytes, {}, &Range::up_to);
  const std::size_t chosen = pair.plan->chosen[range - routes.ranges.begin()];
  const Way& way = routes.ways[chosen];
  if (pair.traced == nullptr || !go_alike(*pair.traced, way)) {
    const std::optional<topology::Path> path = planner_.retrace(way, places_[from], places_[to]);
    if (!path) {  // The pair only looked like the others.
      pair = {&(unshared_[{from, to}] = make_plan(from, to)), nullptr, {}};
      return trip(from, to, bytes);
    }
    pair.crossings = crossings_of(*path);
  }
  pair.traced = &way;
  return {routes.candidates[chosen], way, pair.crossings};
}

}  // namespace fairlead::explain
