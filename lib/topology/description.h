#pragma once

#include <string>
#include <string_view>

#include "topology/graph.h"

namespace fairlead::topology {

/// Builds the cluster that TOML `text` describes. Throws Error that starts with "FILE:LINE: ".
Graph parse_description(std::string_view text, const std::string& file);

}  // namespace fairlead::topology
