#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "topology/link_type.h"

namespace fairlead::topology {

/// A device's place in the PCI tree, from sysfs alone: a job does not pay for the whole graph.
class PciSeat {
 public:
  /// Nothing unless `sysfs_device` leads to the folder of a PCI function.
  static std::optional<PciSeat> of(const char* sysfs_device);

  /// How many bridges lie above both. With none, a CPU lies between them.
  std::size_t shared_bridges(const PciSeat& other) const;
  /// Virtual machines put a device straight on a root bus, and so hide the switches.
  bool hides_switches() const { return functions_.size() == 1; }
  /// True too where the kernel does not know.
  bool shares_numa_node(const PciSeat& other) const;
  /// The slowest on the way to the CPU, if sysfs tells of any.
  std::optional<LinkType> uplink() const;

 private:
  std::vector<std::filesystem::path> functions_;  ///< From the root port down to the device.
  std::string numa_node_;                         ///< Empty if unknown.
};

}  // namespace fairlead::topology
