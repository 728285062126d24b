#pragma once

#include <string>
#include <string_view>

#include "base/cost.h"

namespace fairlead::topology {

/// Kinds of link are lower-case names, as a description may add its own. These are the catalogue's.
namespace link_kind {
inline constexpr std::string_view kMemory = "memory";  ///< From a CPU to its DRAM.
inline constexpr std::string_view kSocket = "socket";  ///< Between CPU packages.
inline constexpr std::string_view kPcie = "pcie";
inline constexpr std::string_view kNvlink = "nvlink";  ///< Between GPUs and NVSwitches.
inline constexpr std::string_view kC2c = "c2c";        ///< NVLink from a CPU to a GPU: Grace's, or POWER's.
inline constexpr std::string_view kXgmi = "xgmi";      ///< Between AMD's GPUs.
inline constexpr std::string_view kCxl = "cxl";
inline constexpr std::string_view kInfiniband = "infiniband";
inline constexpr std::string_view kRoce = "roce";
inline constexpr std::string_view kIwarp = "iwarp";
inline constexpr std::string_view kEthernet = "ethernet";  ///< Without RDMA by verbs' reliable connections.
}  // namespace link_kind

/// InfiniBand, RoCE, iWARP or Ethernet.
bool is_network(std::string_view kind);

struct LinkType {
  std::string kind;
  std::string generation;  ///< "4", "NDR" or "200G"; empty if the kind has none.
  unsigned width = 1;      ///< Lanes of PCIe and CXL, links of NVLink, ports of a network.
  /// In one direction, at the full width; the other direction has as much again. `fixed` is what software sees from
  /// end to end of a run of such links, switches included, so it does not add up along the run.
  Cost cost;
  bool estimate = false;  ///< Scaled or assumed: neither published nor given by the user.

  double bytes_per_second() const { return 1 / cost.per_byte.count(); }

  /// That many side by side, as one link.
  LinkType times(unsigned count) const;

  /// Such as "PCIe 4 x16" or "InfiniBand NDR".
  std::string label() const;
};

}  // namespace fairlead::topology
