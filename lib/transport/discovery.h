#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "base/installation.h"
#include "topology/graph.h"
#include "transport/loader.h"

namespace fairlead {

/// The table of a discovery plugin.
struct DiscoveryTable {
  std::size_t size;
  const char* version;
  /// Fills an empty `graph` from an XML file, or from this machine if the path is empty. False and a reason if not.
  bool (*discover)(const char* xml_path, topology::Graph* graph, fairlead_reason* why);
};

/// Where descriptions are found by name: the site's first, then those that ship.
std::vector<std::string> machine_folders(const Installation& installation);

/// `topology::load`, with the installation's descriptions and the hwloc plugin, which is loaded only if needed.
topology::Graph load_topology(std::string_view source, const Installation& installation, const Loader& loader);

}  // namespace fairlead
