#include "survey.h"

#include <algorithm>
#include <cstdio>

#include "base/text.h"
#include "base/words.h"
#include "topology/catalogue.h"

namespace fairlead::hwloc {
namespace {

using topology::catalogue_link;

std::string_view or_empty(const char* text) { return text == nullptr ? "" : text; }

/// ACPI0017 is the root of all CXL devices. Other DAX devices are high-bandwidth or persistent memory.
bool is_on_cxl(hwloc_obj_t object) {
  return subtype_of(object).starts_with("CXL") || !info(object, "CXLDevice").empty() ||
         info(object, "DAXParent").find("ACPI0017") != std::string_view::npos;
}

}  // namespace

std::string_view info(hwloc_obj_t object, const char* name) {
  return trim(or_empty(hwloc_obj_get_info_by_name(object, name)));
}

std::string_view name_of(hwloc_obj_t object) { return or_empty(object->name); }
std::string_view subtype_of(hwloc_obj_t object) { return or_empty(object->subtype); }

std::vector<hwloc_obj_t> os_devices(hwloc_obj_t object) {
  if (object->type == HWLOC_OBJ_OS_DEVICE) return {object};
  std::vector<hwloc_obj_t> devices;
  for (hwloc_obj_t child = object->io_first_child; child != nullptr; child = child->next_sibling) {
    if (child->type == HWLOC_OBJ_OS_DEVICE) devices.push_back(child);
  }
  return devices;
}

std::string bus_id(hwloc_obj_t object) {
  if (object->type != HWLOC_OBJ_PCI_DEVICE) return {};
  const auto& pci = object->attr->pcidev;
  char text[32];
  std::snprintf(text, sizeof text, "%04x:%02x:%02x.%x", pci.domain, pci.bus, pci.dev, pci.func);
  return text;
}

Survey::Survey(hwloc_topology_t machine, topology::Graph& graph) : machine(machine), graph(graph) {
  graph.add_node();
  graph.summary = info(hwloc_get_root_obj(machine), "DMIProductName");
  add_cpus();
  add_memories();
  add_dax_devices();
}

std::vector<hwloc_obj_t> Survey::objects(hwloc_obj_type_t type) const {
  std::vector<hwloc_obj_t> found;
  for (hwloc_obj_t one = nullptr; (one = hwloc_get_next_obj_by_type(machine, type, one)) != nullptr;) {
    found.push_back(one);
  }
  return found;
}

DeviceId Survey::add(DeviceKind kind, std::string_view model, std::string_view name, std::string fabric) {
  return add({kind, 0, std::string(name), std::string(model), std::move(fabric)});
}

DeviceId Survey::add(topology::Device device) {
  while (device.name.empty() || !names_.insert(device.name).second) {
    device.name = concat(topology::name_of(device.kind), counts_[device.kind]++);
  }
  return graph.add_device(std::move(device));
}

std::vector<DeviceId> Survey::cpus_near(hwloc_obj_t object) const {
  while (object->cpuset == nullptr) object = object->parent;
  if (hwloc_obj_t package = hwloc_get_ancestor_obj_by_type(machine, HWLOC_OBJ_PACKAGE, object)) object = package;
  if (object->type == HWLOC_OBJ_PACKAGE && ids.contains(object)) return {ids.at(object)};
  std::vector<DeviceId> near;
  for (hwloc_obj_t package : objects(HWLOC_OBJ_PACKAGE)) {
    if (hwloc_bitmap_intersects(package->cpuset, object->cpuset) != 0) near.push_back(ids.at(package));
  }
  return near.empty() ? graph.nodes().front().cpus : near;
}

DeviceId Survey::cpu_near(hwloc_obj_t object) {
  const std::vector<DeviceId> near = cpus_near(object);
  if (near.size() > 1) note("some devices belong to no one CPU, and are put on the first that fits");
  return near.front();
}

void Survey::note(const std::string& text) {
  if (std::ranges::count(graph.notes, text) == 0) graph.notes.push_back(text);
}

void Survey::add_cpus() {
  const LinkType socket = catalogue_link(link_kind::kSocket);
  for (hwloc_obj_t package : objects(HWLOC_OBJ_PACKAGE)) {
    const DeviceId cpu = ids[package] = add(DeviceKind::cpu, info(package, "CPUModel"));
    for (DeviceId earlier = 0; earlier < cpu; ++earlier) graph.add_link(earlier, cpu, socket);
  }
  if (ids.empty()) add(DeviceKind::cpu, info(hwloc_get_root_obj(machine), "CPUModel"));
}

void Survey::add_memories() {
  for (hwloc_obj_t numa : objects(HWLOC_OBJ_NUMANODE)) {
    if (subtype_of(numa) == "GPUMemory") continue;
    const DeviceId memory = add(DeviceKind::memory, subtype_of(numa));
    const LinkType link = is_on_cxl(numa) ? catalogue_link(link_kind::kCxl, "2") : catalogue_link(link_kind::kMemory);
    for (const DeviceId cpu : cpus_near(numa)) graph.add_link(cpu, memory, link);
  }
}

void Survey::add_dax_devices() {
  for (hwloc_obj_t device : objects(HWLOC_OBJ_OS_DEVICE)) {
    if (!name_of(device).starts_with("dax")) continue;
    if (!is_on_cxl(device)) {
      note(concat(name_of(device), " is not on CXL, so it is no pool"));
      continue;
    }
    LinkType link = catalogue_link(link_kind::kCxl, "2");
    link.cost.fixed = topology::kPoolLatency;
    graph.add_link(cpu_near(device), add(DeviceKind::cxl_pool, "", name_of(device)), link);
  }
}

}  // namespace fairlead::hwloc
