#pragma once

#include <string_view>

#include "base/installation.h"
#include "topology/graph.h"
#include "transport/loader.h"

namespace fairlead {

/// `topology::load`, with the installation's descriptions and the hwloc plugin, which is loaded only if needed.
topology::Graph load_topology(std::string_view source, const Installation& installation, const Loader& loader);

}  // namespace fairlead
