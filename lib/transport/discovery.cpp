#include "transport/discovery.h"

#include "base/error.h"
#include "topology/load.h"

namespace fairlead {

std::vector<std::string> machine_folders(const Installation& installation) {
  return {installation.etc_folder + "/machines", installation.data_folder + "/machines"};
}

topology::Graph load_topology(std::string_view source, const Installation& installation, const Loader& loader) {
  return topology::load(source, machine_folders(installation), [&loader](const std::string& xml_path) {
    const auto plugin = loader.load_private<DiscoveryTable>(FAIRLEAD_PLUGIN_DISCOVERY, "hwloc");
    if (!plugin.table) throw Error("that needs the hwloc plugin, but ", plugin.problem);
    topology::Graph graph;
    fairlead_reason why{};
    if (!plugin.table->discover(xml_path.c_str(), &graph, &why)) throw Error(why.text);
    return graph;
  });
}

}  // namespace fairlead
