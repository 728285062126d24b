#pragma once

#include <span>

#include "collective/builder.h"
#include "collective/pricer.h"
#include "collective/problem.h"

namespace fairlead::collective {

/// What an algorithm needs of a call, as bits.
enum Need : std::uint8_t {
  kNothing = 0,
  kPairs = 1,      ///< It reduces two values at a time.
  kSlices = 2,     ///< It cuts the vector.
  kAnyOrder = 4,   ///< It reduces in an order of its own.
  kExactSum = 8,   ///< It has only the exact sum.
  kFewPairs = 16,  ///< A node's leader takes a step for each pair of a member of its node and any member.
  kDomains = 32,   ///< It works inside domains first.
};

/// An algorithm for one collective.
struct Method {
  Algorithm algorithm;
  unsigned needs;
  void (*write)(Builder& builder, const Problem& problem);
  Seconds (*price)(const Pricer& pricer);
};

/// Of two that cost the same, the earlier is chosen. One of them needs nothing.
using Methods = std::span<const Method>;

extern const Methods barrier_methods;
extern const Methods bcast_methods;
extern const Methods reduce_methods;
extern const Methods allreduce_methods;
extern const Methods reduce_scatter_methods;
extern const Methods scan_methods;
extern const Methods gather_methods;
extern const Methods gatherv_methods;
extern const Methods scatter_methods;
extern const Methods scatterv_methods;
extern const Methods allgather_methods;
extern const Methods alltoall_methods;
extern const Methods alltoallv_methods;
extern const Methods neighbor_methods;

}  // namespace fairlead::collective
