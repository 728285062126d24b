#pragma once

#include <cstdint>
#include <map>
#include <tuple>
#include <vector>

#include "select/route_planner.h"

namespace fairlead::explain {

/// The routes between the ranks of a job. Pairs that lie alike share one plan, and each has its own links.
class RankRoutes {
 public:
  struct Crossing {
    std::uint32_t lane : 31;
    bool is_near : 1;  ///< In the half of the path that is nearer to its start.
    float share;
  };
  using Crossings = std::vector<Crossing>;

  /// Valid until the next call.
  struct Trip {
    const Candidate& candidate;
    const Way& way;
    const Crossings& crossings;
  };

  /// `places` has each rank's endpoint.
  RankRoutes(const topology::Graph& graph, const RouteTerms& terms, std::vector<topology::DeviceId> places);

  const topology::Graph& graph() const { return graph_; }
  int ranks() const { return static_cast<int>(places_.size()); }
  topology::DeviceId place(int rank) const { return places_[rank]; }

  /// Throws Error if the two have no route.
  Trip trip(int from, int to, std::size_t bytes);

 private:
  struct Plan {
    RoutePlan routes;
    std::vector<std::size_t> chosen;  ///< For each range, its candidate.
  };
  struct Pair {
    const Plan* plan = nullptr;
    const Way* traced = nullptr;
    Crossings crossings;
  };
  /// The two seats, whether they are on one node, and which kinds of link join them.
  using Likeness = std::tuple<std::uint64_t, std::uint64_t, bool, std::uint64_t>;

  Plan make_plan(int from, int to);
  const Plan& shared_plan(int from, int to);

  const topology::Graph& graph_;
  RoutePlanner planner_;
  std::vector<topology::DeviceId> places_;
  std::vector<std::uint64_t> seats_;  ///< For each rank, a digest of its node's shape and its place there.
  std::vector<std::string> fabrics_;
  std::map<Likeness, Plan> shared_;
  std::map<std::pair<int, int>, Plan> unshared_;
  std::vector<std::vector<Pair>> pairs_;  ///< A row is made when its rank first sends.
};

}  // namespace fairlead::explain
