#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "topology/link_type.h"

namespace fairlead::topology {

using NodeId = std::uint32_t;
using DeviceId = std::uint32_t;
using LinkId = std::uint32_t;

/// The node of what lies between hosts: switches and pools.
inline constexpr NodeId kNoNode = UINT32_MAX;

inline constexpr std::size_t kMostDevices = 500'000;
inline constexpr std::size_t kMostLinks = 1'000'000;

/// What a device does. A description's own kind of device is like one of these, and is named in Device::model.
enum class DeviceKind : std::uint8_t {
  cpu,     ///< A package, with its PCIe root.
  memory,  ///< A NUMA node. Its link to the CPU is of kind `memory`, or `cxl`.
  gpu,
  adapter,
  pcie_switch,
  nvswitch,
  network_switch,
  cxl_pool,
};

inline constexpr std::string_view kDeviceKindNames[] = {
    "cpu", "memory", "gpu", "adapter", "pcie_switch", "nvswitch", "network_switch", "cxl_pool"};

/// "cpu", "pcie_switch" and so on.
std::string_view name_of(DeviceKind kind);

struct Device {
  DeviceKind kind = DeviceKind::cpu;
  NodeId node = kNoNode;
  std::string name;      ///< "gpu3" or "mlx5_0". No other in its node, or between hosts, has it.
  std::string model{};   ///< For people; may be empty.
  std::string fabric{};  ///< The kind of link on the network's side of an adapter or network switch.
  /// Switch chips that work side by side are one device, so a single path carries their whole bandwidth.
  unsigned chips = 1;
};

/// Works both ways.
struct Link {
  DeviceId a = 0;
  DeviceId b = 0;
  LinkType type;

  DeviceId other_end(DeviceId end) const { return end == a ? b : a; }
};

/// One host.
struct Node {
  std::vector<DeviceId> devices;
  std::vector<DeviceId> cpus;  ///< cpu0, cpu1, ...
  std::vector<DeviceId> gpus;  ///< gpu0, gpu1, ...
};

/// The devices of a machine or a cluster, and the links between them. Ids count from 0 in the order of adding.
/// No switch or adapter joins NVLink to a network.
class Graph {
 public:
  std::string name;
  std::string summary;
  std::vector<std::string> notes;  ///< What had to be assumed, for the user to read.

  NodeId add_node();
  /// These throw Error past a limit, and for a link that its ends cannot have.
  DeviceId add_device(Device device);
  LinkId add_link(DeviceId a, DeviceId b, LinkType type);

  const std::vector<Node>& nodes() const { return nodes_; }
  const std::vector<Device>& devices() const { return devices_; }
  const std::vector<Link>& links() const { return links_; }
  const Device& device(DeviceId id) const { return devices_[id]; }
  const Link& link(LinkId id) const { return links_[id]; }
  std::span<const LinkId> links_of(DeviceId id) const { return links_of_[id]; }

  /// "3:gpu0"; without the node if there is only one, or the device is in none.
  std::string label(DeviceId id) const;

  /// The device that `[NODE:]gpuN` or `[NODE:]cpuN` names. Throws Error that says what there is.
  DeviceId endpoint(std::string_view text) const;

 private:
  void check_end(DeviceId end, const std::string& kind) const;

  std::vector<Node> nodes_;
  std::vector<Device> devices_;
  std::vector<Link> links_;
  std::vector<std::vector<LinkId>> links_of_;
};

}  // namespace fairlead::topology
