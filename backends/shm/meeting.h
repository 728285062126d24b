#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "fairlead/transport.h"
#include "geometry.h"
#include "remote_memory.h"
#include "segment.h"

namespace fairlead::shm {

struct Neighbour {
  Segment segment;
  RemoteMemory memory;
};

/// What a rank has once the ranks of its node have met.
struct Meeting {
  std::size_t own_place;  ///< In the job's node_members.
  Segment own;
  /// By place; only those that have attached this rank's segment too.
  std::vector<std::optional<Neighbour>> neighbours;
  /// The next of them, round the node. Every rank watches one, so a death is seen at the cost of one descriptor.
  std::optional<std::size_t> watched;
};

/// Every rank of the node calls it. Throws an Error if this one can have no segment, but only after doing its part.
Meeting meet(const fairlead_job& job, const Geometry& geometry);

}  // namespace fairlead::shm
