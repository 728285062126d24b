#pragma once

#include <vector>

#include "gpus.h"
#include "survey.h"

namespace fairlead::hwloc {

/// Adds NVLinks, NVSwitches and AMD's xGMI links.
void add_gpu_links(Survey& survey, const std::vector<Gpu>& gpus);

}  // namespace fairlead::hwloc
