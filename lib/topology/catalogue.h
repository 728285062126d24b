#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "topology/link_type.h"

namespace fairlead::topology {

inline constexpr unsigned kWidestLink = 1'000'000;

/// From one host to another through a CXL pool, with flushing. The catalogue's latency is that of attached memory.
inline constexpr Seconds kPoolLatency{2.2e-6};

/// The kinds of link that have starting costs.
std::vector<std::string> catalogue_kinds();

/// A link with its starting cost. The generation of RoCE, iWARP and Ethernet is a rate, such as "200G"; InfiniBand's
/// may be. Width 0 is the usual one: 16 lanes of PCIe, all of a GPU's NVLinks, one port. Throws Error that lists the
/// choices.
LinkType catalogue_link(std::string_view kind, std::string_view generation = {}, unsigned width = 0);

}  // namespace fairlead::topology
