#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "topology/path_tree.h"

namespace fairlead::topology {

/// One way between two endpoints, which are CPUs or GPUs, by one kind of link. It has at least one of its two paths.
struct Passage {
  DeviceId port = 0;           ///< By which it leaves: an adapter, or the endpoint itself.
  std::uint32_t ordinal = 0;   ///< Which of the node's ports of that kind.
  std::optional<Path> direct;  ///< From endpoint to endpoint, where that is sound.
  std::optional<Path> hosted;  ///< Between the CPUs nearest to the endpoints.
  Seconds latency{};
  Seconds gpu_delay{};  ///< More on the direct path, for adapters to reach into GPUs.
};

/// Finds passages, and remembers its searches. A passage uses one kind of link between its two ports, and only buses
/// from a port to its endpoint. So none bridges NVLink and a network.
class PathFinder {
 public:
  explicit PathFinder(const Graph& graph);

  const Graph& graph() const { return graph_; }
  /// The kinds of link that the graph has.
  const std::vector<std::string>& kinds() const { return kinds_; }

  /// At most `most`, the nearest ports first; they use different ports at the far end as long as there are some.
  /// `memory` is the way through shared memory, and `pcie` the way over a node's buses to or from a GPU.
  std::vector<Passage> passages(DeviceId from, DeviceId to, std::string_view kind, std::size_t most);
  /// Whether links of a kind other than a bus join ports of the two.
  bool joins(DeviceId from, DeviceId to, std::string_view kind);

  /// From an endpoint to the nearest CPU, which is empty for a CPU; null if it has none.
  const Path* to_host(DeviceId endpoint);

 private:
  /// From an endpoint to a port.
  struct Access {
    DeviceId port;
    std::uint32_t ordinal;
    Path direct;
    bool is_sound;
    std::optional<Path> hosted;
    Seconds delay;
  };
  struct Fabric {
    std::unordered_map<DeviceId, PathTree> trees;
    std::unordered_map<DeviceId, std::vector<Access>> accesses;
  };

  const PathTree& buses_from(DeviceId device);
  const PathTree& tree_from(DeviceId port, std::string_view kind);
  const std::vector<Access>& accesses(DeviceId endpoint, std::string_view kind);
  std::vector<Access> find_accesses(DeviceId endpoint, std::string_view kind);
  std::optional<DeviceId> host_of(DeviceId endpoint);
  std::vector<Passage> through_memory(DeviceId from, DeviceId to);
  std::vector<Passage> over_buses(DeviceId from, DeviceId to);
  Passage join(const Access& near, const Path& between, const Access& far) const;

  const Graph& graph_;
  std::vector<std::string> kinds_;
  std::map<std::string, Fabric, std::less<>> fabrics_;
  std::unordered_map<DeviceId, PathTree> buses_;
  std::unordered_map<DeviceId, std::optional<Path>> to_host_;
};

}  // namespace fairlead::topology
