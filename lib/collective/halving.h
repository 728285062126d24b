#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "collective/builder.h"
#include "collective/placement.h"

namespace fairlead::collective {

/// Recursive halving along a placement's tree, of any shape.
///
/// The value of a span of n positions is cut into the largest power of two of slices that is at most n, each with an
/// owner in the span. At a fork, each slice of the joint value is reduced from its part of one slice on either side.
/// So every byte crosses the fork once, in one direction, and `allgather` brings it back once in the other.
class Halving {
 public:
  /// `work` is as large as the vector, and may be the vector. Slices keep their places in it.
  Halving(Builder& builder, const Placement& placement, Range work, std::size_t grain);

  void reduce_scatter(Range own);
  void allgather();

  // How `reduce_scatter` leaves the result.
  int slices() const { return width(placement_.all()); }
  Range range(int slice) const { return part(work_, placement_.all(), slice); }
  int owner(int slice) const { return owner(placement_.all(), slice); }
  std::optional<int> my_slice() const { return my_slice(placement_.all()); }

 private:
  static int width(Span span);
  Range part(Range vector, Span span, int slice) const;
  /// A member, not a position.
  int owner(Span span, int slice) const;
  std::optional<int> my_slice(Span span) const;
  /// The member on that side of the fork that has the bytes of a slice of the joint value.
  int supplier(const Fork& fork, Span side, int slice) const;
  /// Visits the slices of the joint value that this member supplies to another.
  template <typename Visit>
  void for_each_supplied(const Fork& fork, const Visit& visit) const;
  void reduce_slice(const Fork& fork, int slice, Range value);

  Builder& builder_;
  const Placement& placement_;
  Range work_;
  std::size_t grain_;
  int position_;
  std::vector<Fork> forks_;
};

}  // namespace fairlead::collective
