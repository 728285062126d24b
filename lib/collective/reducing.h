#pragma once

#include "collective/patterns.h"
#include "collective/shape.h"

// The ways of reducing that algorithms are made of. All but the ring evaluate the placement's tree. Each leaves no
// transfer under way. `own`, this member's contribution, is only read, and may be the same as `to`.

namespace fairlead::collective {

/// Reduces equal arrays that lie end to end, one for each position, and spoils them. If `own_position` is among those,
/// its array is still in `own`.
void fold(Builder& builder, const Placement& placement, Order order, Range arrays, int own_position, Range own,
          Range to);

/// Receives every other member's contribution and reduces them here.
void collect(Builder& builder, const Placement& placement, Order order, Range own, Range to, bool sending_own);

/// Along the tree to the root; others may use `to` as well. Returns where this member's last value lies.
Range reduce_up(Builder& builder, const Placement& placement, int root, Range own, Range to);

void doubling_allreduce(Builder& builder, const Placement& placement, Range own, Range to);

// In these, a member ends with the reduction of the pieces for its position.
void direct_reduce_scatter(Builder& builder, const Placement& placement, Order order, const RangeAt& own, Range to);
/// `partial` is where a piece waits on its way round.
void ring_reduce_scatter(Builder& builder, const Placement& placement, const RangeAt& own, const RangeAt& partial,
                         Range to);

}  // namespace fairlead::collective
