#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "topology/graph.h"

namespace fairlead::topology {

/// Reads an hwloc XML file, or this machine if the path is empty. Throws Error.
using Discover = std::function<Graph(const std::string& xml_path)>;

/// The names of the descriptions in `folders`, in alphabetical order.
std::vector<std::string> machine_names(const std::vector<std::string>& folders);

/// `source` is a TOML description, an hwloc XML file, the name of a description in `folders`, or for this machine
/// "local" or nothing. Throws Error. transport/discovery.h supplies the last two arguments.
Graph load(std::string_view source, const std::vector<std::string>& folders, const Discover& discover);

}  // namespace fairlead::topology
