#pragma once

#include <map>
#include <vector>

#include "gpus.h"
#include "survey.h"

namespace fairlead::hwloc {

/// Hangs devices under their CPUs, adding the PCIe switches on the way. hwloc shows a switch as several bridges.
class PcieTree {
 public:
  /// `survey.ids` already holds every device that will be attached.
  PcieTree(Survey& survey, const std::vector<Gpu>& gpus);

  void attach(const Gpu& gpu);
  LinkType attach(hwloc_obj_t device);

 private:
  LinkType link_above(hwloc_obj_t object, const Gpu* gpu = nullptr);
  DeviceId device_above(hwloc_obj_t object);
  bool is_junction(hwloc_obj_t bridge) const;

  Survey& survey_;
  unsigned gpu_generation_;  ///< For links on the way to a GPU whose speed is not given.
  std::map<hwloc_obj_t, DeviceId> switches_;
};

}  // namespace fairlead::hwloc
