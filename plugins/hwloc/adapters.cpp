#include "adapters.h"

#include <algorithm>
#include <optional>
#include <span>

#include "base/text.h"
#include "base/units.h"
#include "topology/catalogue.h"
#include "topology/sysfs.h"

namespace fairlead::hwloc {
namespace {

using topology::read_attribute;

constexpr unsigned kNetworkBaseClass = 0x02;
constexpr unsigned kInfinibandClass = 0x0207;
constexpr unsigned kOldInfinibandClass = 0x0C06;
constexpr unsigned kOmniPathClass = 0x0208;
constexpr unsigned kAmazon = 0x1D0F;

constexpr std::string_view kIwarpNames[] = {"iw", "siw", "cxgb", "i40iw", "nes", "erdma"};
constexpr unsigned kInfinibandGigabits[] = {10, 20, 40, 56, 100, 200, 400, 800};
constexpr unsigned kEthernetGigabits[] = {1, 10, 25, 50, 100, 200, 400, 800};

hwloc_obj_t os_device(hwloc_obj_t adapter, hwloc_obj_osdev_type_t type) {
  for (hwloc_obj_t device : os_devices(adapter)) {
    if (device->attr->osdev.type == type) return device;
  }
  return nullptr;
}

hwloc_obj_t rdma_device(hwloc_obj_t adapter) { return os_device(adapter, HWLOC_OBJ_OSDEV_OPENFABRICS); }

unsigned class_of(hwloc_obj_t object) {
  return object->type == HWLOC_OBJ_PCI_DEVICE ? object->attr->pcidev.class_id : 0;
}

bool is_adapter(hwloc_obj_t device) {
  return class_of(device) >> 8 == kNetworkBaseClass || class_of(device) == kOldInfinibandClass ||
         rdma_device(device) != nullptr;
}

std::string rdma_attribute(const Survey& survey, hwloc_obj_t rdma, std::string_view file) {
  return survey.is_live() ? read_attribute(concat("/sys/class/infiniband/", name_of(rdma), "/", file)) : "";
}

/// Only InfiniBand gives a port a local identifier.
bool has_lid(hwloc_obj_t rdma) {
  return std::ranges::any_of(std::initializer_list<const char*>{"Port1LID", "Port2LID"},
                             [&](const char* name) { return !info(rdma, name).empty() && info(rdma, name) != "0x0"; });
}

std::string_view fabric_of(const Survey& survey, hwloc_obj_t adapter) {
  const bool infiniband_class = class_of(adapter) == kInfinibandClass || class_of(adapter) == kOldInfinibandClass;
  hwloc_obj_t rdma = rdma_device(adapter);
  if (rdma == nullptr) return infiniband_class ? link_kind::kInfiniband : link_kind::kEthernet;
  // Amazon's EFA is an RDMA device, but has no reliable connections.
  if (class_of(adapter) != 0 && adapter->attr->pcidev.vendor_id == kAmazon) return link_kind::kEthernet;
  if (rdma_attribute(survey, rdma, "node_type").ends_with("RNIC")) return link_kind::kIwarp;
  if (std::ranges::any_of(kIwarpNames, [&](std::string_view name) { return name_of(rdma).starts_with(name); })) {
    return link_kind::kIwarp;
  }
  const std::string layer = rdma_attribute(survey, rdma, "ports/1/link_layer");
  if (!layer.empty()) return layer == "Ethernet" ? link_kind::kRoce : link_kind::kInfiniband;
  // Omni-Path serves the same verbs.
  const bool infiniband = infiniband_class || class_of(adapter) == kOmniPathClass || has_lid(rdma);
  return infiniband ? link_kind::kInfiniband : link_kind::kRoce;
}

std::string_view system_name(hwloc_obj_t adapter) {
  hwloc_obj_t device = rdma_device(adapter);
  if (device == nullptr) device = os_device(adapter, HWLOC_OBJ_OSDEV_NETWORK);
  return device == nullptr ? "" : name_of(device);
}

/// The first port that is up, or nothing. Where their states are not given, it is port 1.
std::optional<unsigned> active_port(const Survey& survey, hwloc_obj_t adapter) {
  hwloc_obj_t rdma = rdma_device(adapter);
  if (rdma == nullptr) {
    const std::string state = concat("/sys/class/net/", system_name(adapter), "/operstate");
    return survey.is_live() && read_attribute(state) == "down" ? std::nullopt : std::optional(1U);
  }
  constexpr std::string_view kActive = "4";
  for (unsigned port = 1;; ++port) {
    const std::string_view state = info(rdma, concat("Port", port, "State").c_str());
    if (state == kActive || (state.empty() && port == 1)) return port;
    if (state.empty()) return std::nullopt;
  }
}

/// Such as "200G"; empty if the system does not say.
std::string reported_rate(const Survey& survey, hwloc_obj_t adapter, unsigned port) {
  if (!survey.is_live()) return {};
  std::string rate;
  if (hwloc_obj_t rdma = rdma_device(adapter)) {
    const std::string text = rdma_attribute(survey, rdma, concat("ports/", port, "/rate"));  // "200 Gb/sec (4X HDR)"
    rate = text.substr(0, text.find(' ')) + "G";
  } else {
    rate = read_attribute(concat("/sys/class/net/", system_name(adapter), "/speed")) + "M";
  }
  return parse_rate(rate) ? rate : "";
}

/// Adapters are built with just enough PCIe for their port.
std::string likely_rate(std::span<const unsigned> choices, const LinkType& pcie) {
  constexpr double kWireOverUsable = 1.1;
  unsigned best = choices.front();
  for (const unsigned gigabits : choices) {
    if (gigabits * 1e9 / 8 <= pcie.bytes_per_second() * kWireOverUsable) best = gigabits;
  }
  return concat(best, "G");
}

DeviceId network_of(Survey& survey, const std::string& fabric) {
  const auto& devices = survey.graph.devices();
  const auto found = std::ranges::find_if(devices, [&](const topology::Device& device) {
    return device.kind == DeviceKind::network_switch && device.fabric == fabric;
  });
  if (found != devices.end()) return static_cast<DeviceId>(found - devices.begin());
  return survey.add({DeviceKind::network_switch, topology::kNoNode, fabric, "", fabric});
}

}  // namespace

std::vector<hwloc_obj_t> add_adapters(Survey& survey) {
  std::vector<hwloc_obj_t> adapters = survey.objects(HWLOC_OBJ_PCI_DEVICE);
  for (hwloc_obj_t device : survey.objects(HWLOC_OBJ_OS_DEVICE)) {
    if (device->parent->type != HWLOC_OBJ_PCI_DEVICE) adapters.push_back(device);
  }
  std::erase_if(adapters, [&](hwloc_obj_t device) { return !is_adapter(device) || survey.ids.contains(device); });
  for (hwloc_obj_t adapter : adapters) {
    survey.ids[adapter] = survey.add(DeviceKind::adapter, info(adapter, "PCIDevice"), system_name(adapter),
                                     std::string(fabric_of(survey, adapter)));
  }
  return adapters;
}

void join_network(Survey& survey, hwloc_obj_t adapter, const LinkType& pcie) {
  const DeviceId id = survey.ids.at(adapter);
  const std::optional<unsigned> port = active_port(survey, adapter);
  if (!port) return survey.note(survey.graph.label(id) + " is down");
  const std::string fabric = survey.graph.device(id).fabric;
  const std::string reported = reported_rate(survey, adapter, *port);
  const std::string likely =
      likely_rate(fabric == link_kind::kInfiniband ? kInfinibandGigabits : kEthernetGigabits, pcie);
  LinkType link = topology::catalogue_link(fabric, reported.empty() ? likely : reported);
  if (reported.empty()) {
    link.estimate = true;
    survey.note("where an adapter's rate is not given, it is guessed from its PCIe link");
  }
  survey.graph.add_link(id, network_of(survey, fabric), link);
}

}  // namespace fairlead::hwloc
