#include "pcie_tree.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include "base/text.h"
#include "topology/catalogue.h"

namespace fairlead::hwloc {
namespace {

struct Shape {
  unsigned generation = 3;
  unsigned lanes = 16;
};

/// hwloc's GB/s for one lane of PCIe 1 to 6.
constexpr double kLaneSpeeds[] = {0.25, 0.5, 0.984615, 1.969231, 3.938462, 7.5625};

/// hwloc gives only the product of lanes and speed. Of the shapes that have it, this is the widest.
Shape shape_of(double speed) {
  Shape best;
  double least_error = HUGE_VAL;
  for (unsigned lanes = 16; lanes >= 1; lanes /= 2) {
    for (unsigned generation = 1; generation <= std::size(kLaneSpeeds); ++generation) {
      const double error = std::abs(std::log(kLaneSpeeds[generation - 1] * lanes / speed));
      if (error > least_error - 1e-3) continue;
      least_error = error;
      best = {generation, lanes};
    }
  }
  return best;
}

LinkType link_of(Shape shape) {
  return topology::catalogue_link(link_kind::kPcie, concat(shape.generation), shape.lanes);
}

LinkType estimate_of(Shape shape) {
  LinkType link = link_of(shape);
  link.estimate = true;
  return link;
}

bool is_bridge(hwloc_obj_t object) { return object->type == HWLOC_OBJ_BRIDGE; }

bool is_pci_bridge(hwloc_obj_t object) {
  return is_bridge(object) && object->attr->bridge.upstream_type == HWLOC_OBJ_BRIDGE_PCI;
}

template <typename Test>
unsigned count_children(hwloc_obj_t object, Test test) {
  unsigned count = 0;
  for (hwloc_obj_t child = object->io_first_child; child != nullptr; child = child->next_sibling) count += test(child);
  return count;
}

/// Below a root port, bridges take turns: a switch, one of its ports, a switch.
bool is_switch(hwloc_obj_t bridge) {
  if (!is_pci_bridge(bridge)) return false;
  return count_children(bridge, is_bridge) > 1 || (is_pci_bridge(bridge->parent) && !is_switch(bridge->parent));
}

std::optional<double> own_speed(hwloc_obj_t object) {
  double speed = 0;
  if (is_pci_bridge(object)) speed = object->attr->bridge.upstream.pci.linkspeed;
  if (object->type == HWLOC_OBJ_PCI_DEVICE) speed = object->attr->pcidev.linkspeed;
  return std::isfinite(speed) && speed > 0 ? std::optional(speed) : std::nullopt;
}

/// The two ends may differ, since for a GPU hwloc may give the most that it could do.
std::optional<double> speed_above(hwloc_obj_t object) {
  const std::optional<double> own = own_speed(object);
  const std::optional<double> port = is_switch(object->parent) ? std::nullopt : own_speed(object->parent);
  if (own && port) return std::min(*own, *port);
  return own ? own : port;
}

}  // namespace

PcieTree::PcieTree(Survey& survey, const std::vector<Gpu>& gpus)
    : survey_(survey), gpu_generation_(gpus.empty() ? Shape{}.generation : gpus.front().pcie) {}

void PcieTree::attach(const Gpu& gpu) {
  survey_.graph.add_link(device_above(gpu.object), gpu.id, link_above(gpu.object, &gpu));
}

LinkType PcieTree::attach(hwloc_obj_t device) {
  LinkType link = link_above(device);
  const DeviceId id = survey_.ids.at(device);
  if (survey_.graph.device(id).kind == DeviceKind::memory) {
    const Cost on_pcie = link.cost;
    link = topology::catalogue_link(link_kind::kCxl, "2", link.width);
    link.cost.per_byte = std::max(link.cost.per_byte, on_pcie.per_byte);
  }
  survey_.graph.add_link(device_above(device), id, link);
  return link;
}

LinkType PcieTree::link_above(hwloc_obj_t object, const Gpu* gpu) {
  const std::optional<double> speed = speed_above(object);
  if (!speed) {
    survey_.note("PCIe links of unknown speed are taken to have 16 lanes");
    return estimate_of(gpu != nullptr || is_bridge(object) ? Shape{gpu_generation_} : Shape{});
  }
  const Shape shape = shape_of(*speed);
  if (gpu == nullptr || shape.generation > 2 || gpu->nvlink == 0) return link_of(shape);
  survey_.note("idle GPUs had slowed their PCIe links, which are taken at full speed");
  return estimate_of({gpu->pcie, shape.lanes});
}

/// Is it where several devices come to share one link?
bool PcieTree::is_junction(hwloc_obj_t bridge) const {
  if (is_switch(bridge)) return true;
  const auto is_known = [this](hwloc_obj_t child) { return survey_.ids.contains(child); };
  if (count_children(bridge, is_known) < 2) return false;
  if (is_pci_bridge(bridge)) return true;  // The ports of one adapter.
  // A hypervisor hides switches, but may give each a bus of its own.
  const auto is_gpu = [&](hwloc_obj_t child) {
    return is_known(child) && survey_.graph.device(survey_.ids.at(child)).kind == DeviceKind::gpu;
  };
  const unsigned gpus = count_children(bridge, is_gpu);
  return gpus > 0 && gpus < survey_.graph.nodes().front().gpus.size();
}

DeviceId PcieTree::device_above(hwloc_obj_t object) {
  hwloc_obj_t bridge = object->parent;
  while (is_bridge(bridge) && !is_junction(bridge)) bridge = bridge->parent;
  if (!is_bridge(bridge)) return survey_.cpu_near(object);
  if (const auto known = switches_.find(bridge); known != switches_.end()) return known->second;
  const DeviceId above = device_above(bridge);
  const std::string_view stand_in = is_pci_bridge(bridge) ? "one card" : "virtual bus";
  const DeviceId id = survey_.add(DeviceKind::pcie_switch, is_switch(bridge) ? info(bridge, "PCIDevice") : stand_in);
  survey_.graph.add_link(above, id, link_above(bridge));
  return switches_[bridge] = id;
}

}  // namespace fairlead::hwloc
