#pragma once

#include <cstddef>
#include <span>

#include "collective/model.h"
#include "collective/placement.h"
#include "collective/schedule.h"
#include "collective/shape.h"

namespace fairlead::collective {

/// All that an algorithm, or its price, may depend on, apart from the member that runs it.
struct Problem {
  Shape shape;
  const Placement& machine;
  const Model& model;
  /// Each member's bytes, for kAllgatherv, for kAlltoallv in place, and for kReduceScatter unless they are all equal.
  std::span<const std::size_t> sizes{};
  const Neighbors* neighbors = nullptr;
  Placement flat{machine.size()};

  int size() const { return machine.size(); }

  /// Interleaved domains would take operands out of rank order.
  bool ignores_domains() const { return shape.order == Order::kRank && !machine.is_in_rank_order(); }
  const Placement& placement() const { return ignores_domains() ? flat : machine; }

  Range output() const { return {Area::kOutput, 0, 0, shape.bytes}; }
  Range input() const { return shape.in_place ? output() : Range{Area::kInput, 0, 0, shape.bytes}; }

  std::size_t block_bytes() const { return shape.bytes / size(); }
  std::size_t block_bytes(int member) const { return sizes.empty() ? block_bytes() : sizes[member]; }
  /// A member's block, in a buffer with an equal one for each.
  Range block(Area area, int member) const { return {area, 0, member * block_bytes(), block_bytes()}; }
};

inline Range whole_block(Area area, int block) { return {area, block, 0, Range::kWhole}; }

}  // namespace fairlead::collective
