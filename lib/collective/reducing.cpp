#include "collective/reducing.h"

#include <utility>

namespace fairlead::collective {

namespace {

Side side_of_theirs(const Fork& fork) { return fork.is_left() ? Side::kRight : Side::kLeft; }

/// Returns where the span's value lies: in `to`, unless it is a leaf.
Range evaluate(Builder& builder, const Placement& placement, Span span, const RangeAt& leaf, const RangeAt& slot,
               Range to) {
  if (span.size() == 1) return leaf(span.begin);
  const int split = placement.split(span);
  const Range left = evaluate(builder, placement, {span.begin, split}, leaf, slot, slot(span.begin));
  const Range right = evaluate(builder, placement, {split, span.end}, leaf, slot, slot(split));
  builder.reduce(left, right, to);
  return to;
}

}  // namespace

void fold(Builder& builder, const Placement& placement, Order order, Range arrays, int own_position, Range own,
          Range to) {
  const auto slot = [&](int position) { return arrays.part(position * to.bytes, to.bytes); };
  if (order == Order::kExact) {
    if (own_position < placement.size()) builder.copy(own, slot(own_position));
    return builder.sum_exactly(arrays, to);
  }
  const auto leaf = [&](int position) { return position == own_position ? own : slot(position); };
  builder.copy(evaluate(builder, placement, placement.all(), leaf, slot, to), to);
}

void collect(Builder& builder, const Placement& placement, Order order, Range own, Range to, bool sending_own) {
  const int position = placement.position_of(builder.me());
  if (placement.size() == 2 && order != Order::kExact && !(sending_own && own == to)) {
    builder.combine(placement.member(1 - position), position == 0 ? Side::kRight : Side::kLeft, own, to);
    return builder.wait();
  }
  const Range arrays = builder.scratch(placement.size() * to.bytes);
  receive_from_all(builder, placement, [&](int other) { return arrays.part(other * to.bytes, to.bytes); });
  builder.wait();
  fold(builder, placement, order, arrays, position, own, to);
}

Range reduce_up(Builder& builder, const Placement& placement, int root, Range own, Range to) {
  const int position = placement.position_of(builder.me());
  const int top = placement.position_of(root);
  Range value = own;
  for (const Fork& fork : placement.forks(position)) {
    const int other = placement.member(holder(fork.theirs, top));
    if (holder(fork.both(), top) != position) {
      builder.send(other, value);
      builder.wait();
      break;
    }
    builder.combine(other, side_of_theirs(fork), std::exchange(value, to), to);
    builder.wait();
  }
  return value;
}

void doubling_allreduce(Builder& builder, const Placement& placement, Range own, Range to) {
  const int position = placement.position_of(builder.me());
  const std::vector<Fork> forks = placement.forks(position);
  // A value cannot change while it is sent, so two places take turns, ending at `to` if they can.
  Range next = builder.scratch(to.bytes);
  Range after = to;
  if (forks.size() % 2 == 1 && own != to) std::swap(next, after);
  Range value = own;
  for (const Fork& fork : forks) {
    builder.combine(send_across(builder, placement, fork, position, value), side_of_theirs(fork), value, next);
    builder.wait();
    value = next;
    std::swap(next, after);
  }
  builder.copy(value, to);
}

void direct_reduce_scatter(Builder& builder, const Placement& placement, Order order, const RangeAt& own, Range to) {
  send_to_all(builder, placement, own);
  collect(builder, placement, order, own(placement.position_of(builder.me())), to, false);
}

void ring_reduce_scatter(Builder& builder, const Placement& placement, const RangeAt& own, const RangeAt& partial,
                         Range to) {
  const int size = placement.size();
  const int position = placement.position_of(builder.me());
  Range value = own(around(position, -1, size));
  for (int turn = 2; turn <= size; ++turn) {
    const int piece = around(position, -turn, size);
    builder.send(placement.member(around(position, 1, size)), value);
    value = piece == position ? to : partial(piece);
    builder.combine(placement.member(around(position, -1, size)), Side::kLeft, own(piece), value);
    builder.wait();
  }
  builder.copy(value, to);
}

}  // namespace fairlead::collective
