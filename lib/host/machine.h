#pragma once

#include <cstdint>
#include <vector>

#include "host/circle.h"

namespace fairlead::host {

/// Where the ranks of the job run.
struct Machine {
  std::vector<std::int32_t> node_of;  ///< For each rank, the first rank of its node.
  bool crowded = false;               ///< This rank has to share its cores.
  int ranks_per_core = 1;             ///< Where that is highest.

  std::vector<std::int32_t> ranks_on_node_of(int rank) const;
  int nodes() const;

  /// Collective.
  static Machine survey(const Circle& world, const Circle& node);
};

}  // namespace fairlead::host
