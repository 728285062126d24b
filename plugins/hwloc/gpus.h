#pragma once

#include <vector>

#include "survey.h"

namespace fairlead::hwloc {

struct Gpu {
  hwloc_obj_t object = nullptr;  ///< Its PCI device; its OS device where PCI is hidden.
  DeviceId id = 0;
  /// The generations that its chip has. That of NVLink is 0 if unknown.
  unsigned pcie = 3;
  unsigned nvlink = 0;
};

/// Adds each GPU once, however many drivers show it, and Grace's link to it.
std::vector<Gpu> add_gpus(Survey& survey);

}  // namespace fairlead::hwloc
