#pragma once

#include <cstddef>
#include <functional>
#include <optional>

#include "collective/builder.h"
#include "collective/placement.h"

// The ways of moving data that algorithms are made of. Each is written for a member of the placement, and has waited
// for its receives when it returns, unless it says otherwise.

namespace fairlead::collective {

/// Where the data that belongs to a position, or to a span of them, lies on this member.
using RangeAt = std::function<Range(int position)>;
using RangeOver = std::function<Range(Span span)>;

/// The same range for every position or span.
inline auto always(Range range) {
  return [range](auto /*where*/) { return range; };
}

/// One of `parts` nearly equal parts, cut at multiples of `grain`. The cuts for `parts` are among those for twice that.
Range slice(Range whole, std::size_t grain, int index, int parts);

/// The position `distance` further round a circle; `distance` is no less than -`size`.
inline int around(int position, int distance, int size) { return (position + distance + size) % size; }

/// A span's data collects at the root, if that lies in it, and otherwise at its first position.
inline int holder(Span span, int root_position) { return span.contains(root_position) ? root_position : span.begin; }
/// The widest span that this member is the holder of.
Span held_span(const Placement& placement, int member, int root);

// These two leave the round open. They start with a neighbour, so that no member is everybody's first.
void send_to_all(Builder& builder, const Placement& placement, const RangeAt& outgoing);
void receive_from_all(Builder& builder, const Placement& placement, const RangeAt& incoming);

/// Along the tree to the root: a holder receives the spans that join its own.
void gather_up(Builder& builder, const Placement& placement, int root, const RangeOver& data);
/// The reverse. Its sends may still be under way.
void scatter_down(Builder& builder, const Placement& placement, int root, const RangeOver& data);

/// Sends so that everybody across the fork gets one message, and returns the member whose message comes here. It leaves
/// the round open.
int send_across(Builder& builder, const Placement& placement, const Fork& fork, int position, Range outgoing);
void doubling_allgather(Builder& builder, const Placement& placement, const RangeOver& data);
/// A member that `has_all` from the start is sent nothing.
void ring_allgather(Builder& builder, const Placement& placement, const RangeAt& piece,
                    std::optional<int> has_all = {});

}  // namespace fairlead::collective
