#pragma once

#include <hwloc.h>

#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "topology/graph.h"

namespace fairlead::hwloc {

using topology::DeviceId;
using topology::DeviceKind;
using topology::LinkType;
namespace link_kind = topology::link_kind;

/// One of hwloc's "info" attributes; empty if the object lacks it.
std::string_view info(hwloc_obj_t object, const char* name);
std::string_view name_of(hwloc_obj_t object);
std::string_view subtype_of(hwloc_obj_t object);

/// What the system calls a PCI device: "mlx5_0", "nvml0". An OS device stands for itself.
std::vector<hwloc_obj_t> os_devices(hwloc_obj_t object);

/// "0000:3b:00.0"; empty if it is no PCI device.
std::string bus_id(hwloc_obj_t object);

/// A graph of one node, in the making.
class Survey {
 public:
  /// Starts with the CPUs and their memories.
  Survey(hwloc_topology_t machine, topology::Graph& graph);

  /// In hwloc's order.
  std::vector<hwloc_obj_t> objects(hwloc_obj_type_t type) const;

  /// Is it the machine that we run on, so that sysfs and NVML know more?
  bool is_live() const { return hwloc_topology_is_thissystem(machine) != 0; }

  /// Without a name, or if that is taken, it is called after its kind and numbered.
  DeviceId add(DeviceKind kind, std::string_view model, std::string_view name = {}, std::string fabric = {});
  DeviceId add(topology::Device device);

  DeviceId cpu_near(hwloc_obj_t object);

  /// Each is said once.
  void note(const std::string& text);

  hwloc_topology_t machine;
  topology::Graph& graph;
  std::map<hwloc_obj_t, DeviceId> ids;  ///< Of the packages and the I/O devices.

 private:
  std::vector<DeviceId> cpus_near(hwloc_obj_t object) const;
  void add_cpus();
  void add_memories();
  void add_dax_devices();

  std::set<std::string> names_;
  std::map<DeviceKind, unsigned> counts_;
};

}  // namespace fairlead::hwloc
