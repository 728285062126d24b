#pragma once

#include <string>
#include <vector>

#include "transport/devices.h"

namespace fairlead::ucx {

/// What one rail runs on.
struct Device {
  std::string name;                     ///< eth0, or mlx5_0:1.
  std::string netdev;                   ///< Empty for an adapter that has no network interface.
  std::vector<std::string> transports;  ///< UCX's names of those that may carry the data, the best first.
  IpAddress ip;                         ///< Only for TCP.
  bool software = false;                ///< Soft-RoCE.
  std::string sysfs_device;             ///< Empty for TCP.
  std::string state_file;               ///< An adapter's port has one in sysfs.

  bool is_tcp() const { return ip.version != 0; }
  /// Asks the kernel.
  bool is_live() const;
};

struct Devices {
  std::vector<Device> usable;
  std::string why_none;
};

/// The live devices that UCX_TLS and UCX_NET_DEVICES allow, adapters first. It asks the kernel only, and opens nothing.
Devices find_devices();

}  // namespace fairlead::ucx
