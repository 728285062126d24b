#pragma once

#include <string>
#include <vector>

#include "handles.h"
#include "wire.h"

namespace fairlead::verbs {

/// An IP address by which rdma_cm knows a port.
struct Doorway {
  std::string interface;
  IpAddress ip;

  bool reaches(const IpAddress& other, Fabric fabric) const;
};

struct Port {
  std::string name;     ///< As in mlx5_0:1.
  ibv_context* device;  ///< librdmacm owns it.
  std::uint8_t number;
  Fabric fabric;
  ibv_device_attr limits;
  std::vector<Doorway> doorways;  ///< At least one; those of IPv4 come first.
  std::string sysfs_device;

  /// The kernel does the adapter's work, as in soft-RoCE and soft-iWARP.
  bool is_software() const;
  bool is_soft_iwarp() const { return fabric == Fabric::kIwarp && is_software(); }
  /// If soft-RoCE is told to send for rdma_cm while its interface is down, it never connects again, for any program.
  bool must_keep_silent() const;
  bool has_peer_memory() const;
  double latency_seconds() const;
  double bytes_per_second() const;
};

struct Ports {
  std::vector<Port> usable;  ///< Active, and with an IP address.
  std::string why_none;
};

/// As they were at the first call, so that a port keeps its number. Finding them sends nothing.
const Ports& ports();

}  // namespace fairlead::verbs
