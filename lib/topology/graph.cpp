#include "topology/graph.h"

#include <algorithm>
#include <charconv>
#include <initializer_list>
#include <optional>
#include <utility>

#include "base/error.h"
#include "base/words.h"

namespace fairlead::topology {
namespace {

using enum DeviceKind;

bool is_one_of(DeviceKind kind, std::initializer_list<DeviceKind> kinds) {
  return std::ranges::find(kinds, kind) != kinds.end();
}

bool stays_in_node(std::string_view link) {
  return link == link_kind::kMemory || link == link_kind::kSocket || link == link_kind::kPcie ||
         link == link_kind::kC2c;
}

/// This is what keeps NVLink and networks apart: they have no kind of end in common.
bool can_end_at(std::string_view link, DeviceKind device) {
  if (is_network(link)) return is_one_of(device, {adapter, network_switch});
  if (link == link_kind::kNvlink) return is_one_of(device, {gpu, nvswitch});
  if (link == link_kind::kPcie) return is_one_of(device, {cpu, gpu, adapter, pcie_switch});
  if (link == link_kind::kMemory) return is_one_of(device, {cpu, memory});
  if (link == link_kind::kSocket) return device == cpu;
  if (link == link_kind::kC2c || link == link_kind::kXgmi) return is_one_of(device, {cpu, gpu});
  if (link == link_kind::kCxl) return is_one_of(device, {cpu, memory, cxl_pool, pcie_switch});
  return !is_one_of(device, {nvswitch, pcie_switch});
}

bool faces_network(const Device& device, std::string_view link) {
  return is_one_of(device.kind, {adapter, network_switch}) && link != link_kind::kPcie;
}

std::string_view advice(std::string_view link, DeviceKind device) {
  if (link == link_kind::kNvlink && device == cpu) return "; a CPU's NVLink is called c2c";
  if (link == link_kind::kNvlink || device == nvswitch) return "; NVLink is never bridged to anything else";
  return is_network(link) ? "; put an adapter between" : "";
}

/// One too large to hold reads as SIZE_MAX.
std::optional<std::size_t> whole_number(std::string_view text) {
  std::size_t number = SIZE_MAX;
  const char* end = std::from_chars(text.data(), text.data() + text.size(), number).ptr;
  if (text.empty() || end != text.data() + text.size()) return std::nullopt;
  return number;
}

std::string range_of(std::string_view prefix, std::size_t count) {
  return count == 1 ? concat("only ", prefix, 0) : concat(prefix, "0 to ", prefix, count - 1);
}

}  // namespace

std::string_view name_of(DeviceKind kind) { return kDeviceKindNames[static_cast<std::size_t>(kind)]; }

NodeId Graph::add_node() {
  nodes_.emplace_back();
  return static_cast<NodeId>(nodes_.size() - 1);
}

DeviceId Graph::add_device(Device device) {
  if (devices_.size() == kMostDevices) throw Error("there are more devices than the limit of ", kMostDevices);
  const auto id = static_cast<DeviceId>(devices_.size());
  if (device.node != kNoNode) {
    Node& node = nodes_.at(device.node);
    node.devices.push_back(id);
    if (device.kind == cpu) node.cpus.push_back(id);
    if (device.kind == gpu) node.gpus.push_back(id);
  }
  devices_.push_back(std::move(device));
  links_of_.emplace_back();
  return id;
}

void Graph::check_end(DeviceId end, const std::string& kind) const {
  const Device& device = devices_.at(end);
  if (!can_end_at(kind, device.kind)) {
    throw Error(kind, " cannot end at the ", name_of(device.kind), " ", label(end), advice(kind, device.kind));
  }
  if (faces_network(device, kind) && !device.fabric.empty() && device.fabric != kind) {
    throw Error(label(end), " is on ", device.fabric, ", and cannot be on ", kind, " too");
  }
}

LinkId Graph::add_link(DeviceId a, DeviceId b, LinkType type) {
  if (links_.size() == kMostLinks) throw Error("there are more links than the limit of ", kMostLinks);
  check_end(a, type.kind);
  check_end(b, type.kind);
  if (a == b) throw Error(label(a), " cannot be linked to itself");
  if (stays_in_node(type.kind) && devices_[a].node != devices_[b].node) {
    throw Error(type.kind, " stays inside a node, so it cannot join ", label(a), " and ", label(b));
  }
  const auto id = static_cast<LinkId>(links_.size());
  for (const DeviceId end : {a, b}) {
    links_of_[end].push_back(id);
    if (faces_network(devices_[end], type.kind)) devices_[end].fabric = type.kind;
  }
  links_.push_back({a, b, std::move(type)});
  return id;
}

std::string Graph::label(DeviceId id) const {
  const Device& device = devices_[id];
  return device.node == kNoNode || nodes_.size() == 1 ? device.name : concat(device.node, ":", device.name);
}

DeviceId Graph::endpoint(std::string_view text) const {
  const std::string plain = squeeze(text);
  const std::size_t colon = plain.find(':');
  const std::string place = colon == std::string::npos ? "0" : plain.substr(0, colon);
  const std::string device = plain.substr(colon + 1);
  const std::string kind = device.substr(0, 3);
  const std::optional<std::size_t> node = whole_number(place);
  const std::optional<std::size_t> index = whole_number(std::string_view(device).substr(kind.size()));
  if (!node || !index || (kind != "gpu" && kind != "cpu")) {
    throw Error(in_quotes(text), " is not an endpoint; write [NODE:]gpuN or [NODE:]cpuN, such as gpu0 or 1:cpu0");
  }
  const std::string fault = concat("there is no ", in_quotes(text), ": ");
  if (*node >= nodes_.size()) throw Error(fault, name, " has ", range_of("node ", nodes_.size()));
  const std::vector<DeviceId>& choices = kind == "gpu" ? nodes_[*node].gpus : nodes_[*node].cpus;
  if (*index < choices.size()) return choices[*index];
  throw Error(fault, nodes_.size() == 1 ? name : concat("node ", *node, " of ", name), " has ",
              choices.empty() ? "no " + upper_case(kind) : range_of(kind, choices.size()));
}

}  // namespace fairlead::topology
