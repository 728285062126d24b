#include "engine/gpu_site.h"

#include <algorithm>
#include <functional>
#include <optional>
#include <string_view>
#include <vector>

#include "select/pricing.h"
#include "topology/catalogue.h"
#include "topology/pci_seat.h"

namespace fairlead {
namespace {

using topology::PciSeat;

/// A port, which the rails of several transports may share.
struct Port {
  std::string_view wire;
  std::size_t shared_bridges;
};

Cost leg_of(const fairlead_gpu_info& gpu, const std::optional<PciSeat>& seat, const fairlead_memory& memory) {
  const Cost stated = cost_line(memory.latency_seconds, memory.bytes_per_second);
  std::optional<topology::LinkType> link;
  if (gpu.is_on_cpu_link != 0) {
    link = topology::catalogue_link(topology::link_kind::kC2c);
  } else if (seat) {
    link = seat->uplink();
  }
  return {stated.fixed, link ? link->cost.per_byte : stated.per_byte};
}

/// A CPU forwards traffic between two devices poorly or not at all, unless one of them is on its own link.
bool can_reach(const PciSeat& adapter, const PciSeat& gpu, bool is_on_cpu_link) {
  if (gpu.shared_bridges(adapter) != 0) return true;
  return (is_on_cpu_link || gpu.hides_switches()) && gpu.shares_numa_node(adapter);
}

/// The ranks of a node start at different ones of the nearest, so that GPUs under one switch each have their own.
void put_in_turn(std::vector<Port>& ports, const EngineConfig& config) {
  if (ports.empty()) return;
  std::ranges::stable_sort(ports, std::greater{}, &Port::shared_bridges);
  const auto nearest = std::ranges::count(ports, ports.front().shared_bridges, &Port::shared_bridges);
  const auto seat =
      std::count(config.node_of.begin(), config.node_of.begin() + config.rank, config.node_of[config.rank]);
  std::rotate(ports.begin(), ports.begin() + seat % nearest, ports.begin() + nearest);
}

}  // namespace

GpuSite survey_gpu(const fairlead_gpu_info& gpu, const EngineConfig& config, Rails& rails) {
  const std::optional<PciSeat> seat = PciSeat::of(gpu.sysfs_device);
  GpuSite site{leg_of(gpu, seat, *config.memory), {}};
  if (!seat) return site;

  std::vector<Port> ports;
  std::vector<const Rail*> near;
  const auto port_of = [&](const Rail& rail) { return std::ranges::find(ports, rail.wire(), &Port::wire); };
  for (std::size_t index = 0; index < rails.size(); ++index) {
    Rail& rail = rails[index];
    const std::optional<PciSeat> adapter = PciSeat::of(rail.info.sysfs_device);
    if (!adapter || !rail.can_read(FAIRLEAD_MEMORY_GPU)) continue;
    if (can_reach(*adapter, *seat, gpu.is_on_cpu_link != 0)) {
      near.push_back(&rail);
      if (port_of(rail) == ports.end()) ports.push_back({rail.wire(), seat->shared_bridges(*adapter)});
    } else {
      rail.info.readable_kinds &= ~(1U << FAIRLEAD_MEMORY_GPU);
    }
  }
  put_in_turn(ports, config);
  for (const Rail* rail : near) site.adapter_turns[rail->index] = static_cast<unsigned>(port_of(*rail) - ports.begin());
  return site;
}

}  // namespace fairlead
