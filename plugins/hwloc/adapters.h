#pragma once

#include <vector>

#include "survey.h"

namespace fairlead::hwloc {

/// Adds one adapter for each PCI function, and for each RDMA device in software.
std::vector<hwloc_obj_t> add_adapters(Survey& survey);

/// Links an adapter to a switch that stands for its network, unless its ports are down.
void join_network(Survey& survey, hwloc_obj_t adapter, const LinkType& pcie);

}  // namespace fairlead::hwloc
