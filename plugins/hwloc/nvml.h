#pragma once

#include <map>
#include <string>
#include <vector>

namespace fairlead::hwloc {

/// One NVLink that is up.
struct NvmlLink {
  enum class Peer { gpu, cpu, nvswitch };

  Peer peer = Peer::gpu;
  std::string peer_bus_id;  ///< Empty where it is hidden, as a virtual machine's NVSwitches are.
};

/// The links of each of the GPUs with these bus ids that the driver knows. Empty if there is no NVML.
std::map<std::string, std::vector<NvmlLink>> ask_nvml(const std::vector<std::string>& bus_ids);

}  // namespace fairlead::hwloc
