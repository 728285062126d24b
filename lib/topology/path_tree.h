#pragma once

#include <string_view>
#include <unordered_map>
#include <vector>

#include "topology/path.h"

namespace fairlead::topology {

/// The shortest paths from one device. Those of equal length divide the traffic by their links' speeds, so parallel
/// links and switches add up. No path leads through a GPU, an adapter or a memory.
class PathTree {
 public:
  /// Over the buses of the root's node: PCIe, NVLink-C2C and the links between sockets.
  static PathTree inside_node(const Graph& graph, DeviceId root);
  /// Over links of one kind, and the switches and pools between them.
  static PathTree over(const Graph& graph, DeviceId root, std::string_view kind);

  bool reaches(DeviceId device) const { return visits_.contains(device); }
  /// `device` is reached.
  Path path_to(DeviceId device) const;

 private:
  struct Visit {
    std::uint32_t depth = 0;
    std::vector<LinkId> ways_in;
  };

  template <typename Takes, typename Forwards>
  PathTree(const Graph& graph, DeviceId root, Takes takes, Forwards forwards);
  void add_way_in(Visit& visit, LinkId link) const;

  const Graph* graph_;
  std::unordered_map<DeviceId, Visit> visits_;
};

}  // namespace fairlead::topology
