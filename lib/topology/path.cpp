#include "topology/path.h"

#include <algorithm>
#include <limits>
#include <map>
#include <utility>

namespace fairlead::topology {
namespace {

using ByLane = std::map<std::uint32_t, double>;

ByLane shares_of(const Path& path) {
  ByLane shares;
  for (const Hop& hop : path.hops) shares[hop.lane()] += hop.share;
  return shares;
}

/// The rate that still fits on `path`, which is then added to `taken`.
double take_what_is_left(const Graph& graph, const Path& path, ByLane& taken) {
  const ByLane shares = shares_of(path);
  double rate = std::numeric_limits<double>::infinity();
  for (const auto& [lane, share] : shares) {
    rate = std::min(rate, std::max(0.0, graph.link(lane / 2).type.bytes_per_second() - taken[lane]) / share);
  }
  for (const auto& [lane, share] : shares) taken[lane] += rate * share;
  return rate;
}

}  // namespace

Path& Path::append(const Path& next) {
  const std::uint32_t first = stages();
  for (Hop hop : next.hops) {
    hop.stage += first;
    hops.push_back(hop);
  }
  return *this;
}

Path Path::reversed() const {
  Path back{{hops.rbegin(), hops.rend()}};
  for (Hop& hop : back.hops) {
    std::swap(hop.from, hop.to);
    hop.stage = stages() - 1 - hop.stage;
  }
  return back;
}

double bytes_per_second(const Graph& graph, const Path& path) { return combined_bytes_per_second(graph, {&path, 1}); }

Seconds latency(const Graph& graph, const Path& path) {
  Seconds total{};
  Seconds run{};
  std::string_view kind;
  for (const Hop& hop : path.hops) {
    const LinkType& type = graph.link(hop.link).type;
    if (type.kind != kind) total += std::exchange(run, {});
    kind = type.kind;
    run = std::max(run, type.cost.fixed);
  }
  return total + run;
}

double combined_bytes_per_second(const Graph& graph, std::span<const Path> paths) {
  ByLane taken;
  double total = 0;
  for (const Path& path : paths) total += take_what_is_left(graph, path, taken);
  return total;
}

}  // namespace fairlead::topology
