#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "topology/graph.h"

namespace fairlead::topology {

/// One link, in one direction.
struct Hop {
  LinkId link = 0;
  DeviceId from = 0;
  DeviceId to = 0;
  std::uint32_t stage = 0;  ///< Hops of one stage lie side by side, and divide the traffic.
  double share = 1;

  /// Differs for each link and direction, and is below twice the number of links.
  std::uint32_t lane() const { return 2 * link + (from < to ? 0 : 1); }
};

/// The links that a transfer crosses, in order of stage.
struct Path {
  std::vector<Hop> hops;

  std::uint32_t stages() const { return hops.empty() ? 0 : hops.back().stage + 1; }
  Path& append(const Path& next);
  Path reversed() const;
};

/// Infinite for an empty path. A link that is crossed twice the same way carries the bytes twice.
double bytes_per_second(const Graph& graph, const Path& path);

/// A run of links of one kind costs its latency once.
Seconds latency(const Graph& graph, const Path& path);

/// What the paths carry when all are used at once, the earlier served first. A shared link is counted once.
double combined_bytes_per_second(const Graph& graph, std::span<const Path> paths);

}  // namespace fairlead::topology
