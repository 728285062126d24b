#include "topology/path_tree.h"

#include <algorithm>
#include <utility>

namespace fairlead::topology {

template <typename Takes, typename Forwards>
PathTree::PathTree(const Graph& graph, DeviceId root, Takes takes, Forwards forwards) : graph_(&graph) {
  visits_[root] = {};
  std::vector<DeviceId> queue = {root};
  for (std::size_t next = 0; next < queue.size(); ++next) {
    const DeviceId here = queue[next];
    const std::uint32_t depth = visits_[here].depth + 1;
    for (const LinkId id : graph.links_of(here)) {
      const DeviceId there = graph.link(id).other_end(here);
      if (!takes(graph.link(id).type.kind, there)) continue;
      const auto [visit, is_new] = visits_.try_emplace(there, Visit{depth, {}});
      if (visit->second.depth == depth) add_way_in(visit->second, id);
      if (is_new && forwards(graph.device(there).kind)) queue.push_back(there);
    }
  }
}

// One transfer cannot be divided between unlike links, so the faster kind is kept.
void PathTree::add_way_in(Visit& visit, LinkId link) const {
  if (!visit.ways_in.empty()) {
    const LinkType& known = graph_->link(visit.ways_in.front()).type;
    const LinkType& offered = graph_->link(link).type;
    if (offered.kind != known.kind) {
      if (offered.cost.per_byte >= known.cost.per_byte) return;
      visit.ways_in.clear();
    }
  }
  visit.ways_in.push_back(link);
}

PathTree PathTree::inside_node(const Graph& graph, DeviceId root) {
  const auto takes = [&](std::string_view kind, DeviceId there) {
    return graph.device(there).node == graph.device(root).node &&
           (kind == link_kind::kPcie || kind == link_kind::kC2c || kind == link_kind::kSocket);
  };
  return {graph, root, takes,
          [](DeviceKind kind) { return kind == DeviceKind::cpu || kind == DeviceKind::pcie_switch; }};
}

PathTree PathTree::over(const Graph& graph, DeviceId root, std::string_view kind) {
  const auto forwards = [](DeviceKind device) {
    return device == DeviceKind::nvswitch || device == DeviceKind::network_switch || device == DeviceKind::cxl_pool ||
           device == DeviceKind::pcie_switch;
  };
  return {graph, root, [kind](std::string_view other, DeviceId) { return other == kind; }, forwards};
}

Path PathTree::path_to(DeviceId device) const {
  using Front = std::vector<std::pair<DeviceId, double>>;
  Path path;
  Front front = {{device, 1.0}};
  Front earlier;
  std::uint32_t stage = visits_.at(device).depth;
  path.hops.reserve(stage);
  while (stage-- > 0) {
    earlier.clear();
    for (const auto& [here, share] : front) {
      const auto& ways_in = visits_.at(here).ways_in;
      double total = 0;
      for (const LinkId id : ways_in) total += graph_->link(id).type.bytes_per_second();
      for (const LinkId id : ways_in) {
        const Link& link = graph_->link(id);
        const Hop hop{id, link.other_end(here), here, stage, share * link.type.bytes_per_second() / total};
        path.hops.push_back(hop);
        const auto known = std::ranges::find(earlier, hop.from, &Front::value_type::first);
        (known != earlier.end() ? *known : earlier.emplace_back(hop.from, 0.0)).second += hop.share;
      }
    }
    front.swap(earlier);
  }
  std::ranges::reverse(path.hops);
  return path;
}

}  // namespace fairlead::topology
