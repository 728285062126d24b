#pragma once

#include <string>

namespace fairlead::topology {

/// What hosts of like hardware share: the model and number of CPUs, NUMA nodes, GPUs, RDMA adapters and DAX devices.
/// Names, addresses, binding and the state of links play no part. It reads a few small files under `sysfs`.
std::string hardware_traits(const std::string& sysfs = "/sys");

/// Sixteen hexadecimal digits that stand for `hardware_traits`.
std::string fingerprint(const std::string& sysfs = "/sys");

}  // namespace fairlead::topology
