#include "topology/path_finder.h"

#include <algorithm>
#include <tuple>

namespace fairlead::topology {
namespace {

bool is_gpu(const Graph& graph, DeviceId id) { return graph.device(id).kind == DeviceKind::gpu; }
bool is_of(const Graph& graph, LinkId link, std::string_view kind) { return graph.link(link).type.kind == kind; }

bool is_port(const Graph& graph, DeviceId id, std::string_view kind) {
  const DeviceKind device = graph.device(id).kind;
  return (device == DeviceKind::adapter || device == DeviceKind::gpu || device == DeviceKind::cpu) &&
         std::ranges::any_of(graph.links_of(id), [&](LinkId link) { return is_of(graph, link, kind); });
}

/// A CPU forwards traffic between two devices poorly or not at all, unless one of them is on its NVLink-C2C.
bool suits_peer_to_peer(const Graph& graph, const Path& path) {
  const auto has = [&](std::string_view kind) {
    return std::ranges::any_of(path.hops, [&](const Hop& hop) { return is_of(graph, hop.link, kind); });
  };
  const auto leaves_cpu = [&](const Hop& hop) { return graph.device(hop.from).kind == DeviceKind::cpu; };
  return std::ranges::none_of(path.hops, leaves_cpu) || (has(link_kind::kC2c) && !has(link_kind::kSocket));
}

/// The latency of a network includes the bus to its adapter, but not a detour by another socket.
Seconds detour(const Graph& graph, const Path& path) {
  Seconds delay{};
  for (const Hop& hop : path.hops) {
    if (is_of(graph, hop.link, link_kind::kSocket)) delay = std::max(delay, graph.link(hop.link).type.cost.fixed);
  }
  return delay;
}

Path into_memory(const Graph& graph, DeviceId cpu) {
  Path path;
  for (const LinkId id : graph.links_of(cpu)) {
    if (is_of(graph, id, link_kind::kMemory)) path.hops.push_back({id, cpu, graph.link(id).other_end(cpu)});
  }
  for (Hop& hop : path.hops) hop.share = 1.0 / static_cast<double>(path.hops.size());
  return path;
}

Path chain(const Path& first, const Path& middle, const Path& last_backwards) {
  Path path;
  path.hops.reserve(first.hops.size() + middle.hops.size() + last_backwards.hops.size());
  path.append(first).append(middle).append(last_backwards.reversed());
  return path;
}

}  // namespace

PathFinder::PathFinder(const Graph& graph) : graph_(graph) {
  for (const Link& link : graph.links()) {
    if (fabrics_.try_emplace(link.type.kind).second) kinds_.push_back(link.type.kind);
  }
}

const PathTree& PathFinder::buses_from(DeviceId device) {
  const auto known = buses_.find(device);
  return (known != buses_.end() ? known : buses_.emplace(device, PathTree::inside_node(graph_, device)).first)->second;
}

const PathTree& PathFinder::tree_from(DeviceId port, std::string_view kind) {
  auto& trees = fabrics_.find(kind)->second.trees;
  const auto known = trees.find(port);
  return (known != trees.end() ? known : trees.emplace(port, PathTree::over(graph_, port, kind)).first)->second;
}

const Path* PathFinder::to_host(DeviceId endpoint) {
  const auto [entry, is_new] = to_host_.try_emplace(endpoint);
  std::optional<Path>& best = entry->second;
  if (is_new) {
    const PathTree& buses = buses_from(endpoint);
    for (const DeviceId cpu : graph_.nodes()[graph_.device(endpoint).node].cpus) {
      if (!buses.reaches(cpu)) continue;
      Path path = buses.path_to(cpu);
      if (!best || path.stages() < best->stages()) best = std::move(path);
    }
  }
  return best ? &*best : nullptr;
}

std::optional<DeviceId> PathFinder::host_of(DeviceId endpoint) {
  const Path* path = to_host(endpoint);
  if (path == nullptr) return std::nullopt;
  return path->hops.empty() ? endpoint : path->hops.back().to;
}

std::vector<PathFinder::Access> PathFinder::find_accesses(DeviceId endpoint, std::string_view kind) {
  const Node& node = graph_.nodes()[graph_.device(endpoint).node];
  const PathTree& buses = buses_from(endpoint);
  const std::optional<DeviceId> host = host_of(endpoint);
  std::vector<Access> found;
  std::uint32_t ports = 0;
  for (const DeviceId port : node.devices) {
    if (!is_port(graph_, port, kind)) continue;
    const std::uint32_t ordinal = ports++;
    if (!buses.reaches(port) || (port != endpoint && is_gpu(graph_, port))) continue;
    Access access{port, ordinal, buses.path_to(port), true, std::nullopt, {}};
    access.is_sound = !is_gpu(graph_, endpoint) || suits_peer_to_peer(graph_, access.direct);
    access.delay = detour(graph_, access.direct);
    if (host && !is_gpu(graph_, port)) access.hosted = buses_from(*host).path_to(port);
    found.push_back(std::move(access));
  }
  const auto distance = [&](const Access& one) {
    return std::tuple(!one.is_sound, one.delay, -bytes_per_second(graph_, one.direct), one.direct.stages());
  };
  if (found.size() < 2) return found;
  std::ranges::stable_sort(found, {}, distance);
  // GPUs under one switch take turns at the adapters there, so that each has its own.
  const auto farther = std::ranges::upper_bound(found, distance(found.front()), {}, distance);
  const auto turn = is_gpu(graph_, endpoint) ? std::ranges::find(node.gpus, endpoint) - node.gpus.begin() : 0;
  std::rotate(found.begin(), found.begin() + turn % (farther - found.begin()), farther);
  return found;
}

const std::vector<PathFinder::Access>& PathFinder::accesses(DeviceId endpoint, std::string_view kind) {
  static const std::vector<Access> kNone;
  const auto fabric = fabrics_.find(kind);
  if (fabric == fabrics_.end()) return kNone;
  const auto [entry, is_new] = fabric->second.accesses.try_emplace(endpoint);
  if (is_new) entry->second = find_accesses(endpoint, kind);
  return entry->second;
}

bool PathFinder::joins(DeviceId from, DeviceId to, std::string_view kind) {
  const std::vector<Access>& far = accesses(to, kind);
  return std::ranges::any_of(accesses(from, kind), [&](const Access& near) {
    const PathTree& tree = tree_from(near.port, kind);
    return std::ranges::any_of(far, [&](const Access& one) { return tree.reaches(one.port); });
  });
}

std::vector<Passage> PathFinder::through_memory(DeviceId from, DeviceId to) {
  const std::optional<DeviceId> writer = host_of(from);
  const std::optional<DeviceId> reader = host_of(to);
  if (!writer || !reader || graph_.device(from).node != graph_.device(to).node) return {};
  const Path write = into_memory(graph_, *writer);
  Path path = chain(write, {}, write);
  if (const PathTree& buses = buses_from(*writer); buses.reaches(*reader)) path.append(buses.path_to(*reader));
  Passage passage{*writer, 0, std::nullopt, path, latency(graph_, path)};
  if (from == *writer && to == *reader) passage.direct = path;
  return {passage};
}

std::vector<Passage> PathFinder::over_buses(DeviceId from, DeviceId to) {
  const int gpus = int{is_gpu(graph_, from)} + int{is_gpu(graph_, to)};
  if (gpus == 0 || !buses_from(from).reaches(to)) return {};
  const Path path = buses_from(from).path_to(to);
  if (gpus == 2 && !suits_peer_to_peer(graph_, path)) return {};
  return {{from, 0, path, std::nullopt, latency(graph_, path)}};
}

Passage PathFinder::join(const Access& near, const Path& between, const Access& far) const {
  Passage passage{near.port, near.ordinal, {}, {}, near.delay + latency(graph_, between) + far.delay};
  for (const Access* end : {&near, &far}) {
    const std::vector<Hop>& hops = end->direct.hops;
    if (!hops.empty() && is_gpu(graph_, hops.front().from))
      passage.gpu_delay += graph_.link(hops.front().link).type.cost.fixed;
  }
  if (near.is_sound && far.is_sound) passage.direct = chain(near.direct, between, far.direct);
  if (near.hosted && far.hosted) passage.hosted = chain(*near.hosted, between, *far.hosted);
  return passage;
}

std::vector<Passage> PathFinder::passages(DeviceId from, DeviceId to, std::string_view kind, std::size_t most) {
  if (kind == link_kind::kMemory) return through_memory(from, to);
  if (kind == link_kind::kPcie) return over_buses(from, to);
  const bool on_node = graph_.device(from).node == graph_.device(to).node;
  const std::vector<Access>& far = accesses(to, kind);
  std::vector<unsigned> uses(far.size());
  std::vector<Passage> found;
  for (const Access& near : accesses(from, kind)) {
    if (found.size() == most) break;
    const PathTree& tree = tree_from(near.port, kind);
    std::optional<std::size_t> best;
    for (std::size_t i = 0; i < far.size(); ++i) {
      // Traffic within a node does not go out by an adapter.
      if (on_node && (near.port != from || far[i].port != to || from == to)) continue;
      if (tree.reaches(far[i].port) && (!best || uses[i] < uses[*best])) best = i;
    }
    if (!best) continue;
    ++uses[*best];
    Passage passage = join(near, tree.path_to(far[*best].port), far[*best]);
    if (passage.direct || passage.hosted) found.push_back(std::move(passage));
  }
  return found;
}

}  // namespace fairlead::topology
