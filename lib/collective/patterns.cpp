#include "collective/patterns.h"

#include <boost/range/adaptor/reversed.hpp>

namespace fairlead::collective {

Range slice(Range whole, std::size_t grain, int index, int parts) {
  const std::size_t count = whole.bytes / grain;
  const auto cut = [&](std::size_t i) { return (count / parts * i + count % parts * i / parts) * grain; };
  return whole.part(cut(index), cut(index + 1) - cut(index));
}

Span held_span(const Placement& placement, int member, int root) {
  const int position = placement.position_of(member);
  const int top = placement.position_of(root);
  for (const Fork& fork : placement.forks(position)) {
    if (holder(fork.both(), top) != position) return fork.mine;
  }
  return placement.all();
}

void send_to_all(Builder& builder, const Placement& placement, const RangeAt& outgoing) {
  const int position = placement.position_of(builder.me());
  for (int distance = 1; distance < placement.size(); ++distance) {
    const int other = around(position, distance, placement.size());
    builder.send(placement.member(other), outgoing(other));
  }
}

void receive_from_all(Builder& builder, const Placement& placement, const RangeAt& incoming) {
  const int position = placement.position_of(builder.me());
  for (int distance = 1; distance < placement.size(); ++distance) {
    const int other = around(position, -distance, placement.size());
    builder.receive(placement.member(other), incoming(other));
  }
}

void gather_up(Builder& builder, const Placement& placement, int root, const RangeOver& data) {
  const int position = placement.position_of(builder.me());
  const int top = placement.position_of(root);
  for (const Fork& fork : placement.forks(position)) {
    const int other = placement.member(holder(fork.theirs, top));
    if (holder(fork.both(), top) != position) {
      builder.wait();
      builder.send(other, data(fork.mine));
      break;
    }
    builder.receive(other, data(fork.theirs));
  }
  builder.wait();
}

void scatter_down(Builder& builder, const Placement& placement, int root, const RangeOver& data) {
  const int position = placement.position_of(builder.me());
  const int top = placement.position_of(root);
  const std::vector<Fork> forks = placement.forks(position);
  for (const Fork& fork : boost::adaptors::reverse(forks)) {
    const int other = placement.member(holder(fork.theirs, top));
    if (holder(fork.both(), top) == position) {
      builder.send(other, data(fork.theirs));
    } else if (holder(fork.mine, top) == position) {
      builder.receive(other, data(fork.mine));
      builder.wait();
    }
  }
}

int send_across(Builder& builder, const Placement& placement, const Fork& fork, int position, Range outgoing) {
  const int place = position - fork.mine.begin;
  for (int other = fork.theirs.begin + place; other < fork.theirs.end; other += fork.mine.size()) {
    builder.send(placement.member(other), outgoing);
  }
  return placement.member(fork.theirs.begin + place % fork.theirs.size());
}

void doubling_allgather(Builder& builder, const Placement& placement, const RangeOver& data) {
  const int position = placement.position_of(builder.me());
  for (const Fork& fork : placement.forks(position)) {
    builder.receive(send_across(builder, placement, fork, position, data(fork.mine)), data(fork.theirs));
    builder.wait();
  }
}

void ring_allgather(Builder& builder, const Placement& placement, const RangeAt& piece, std::optional<int> has_all) {
  const int size = placement.size();
  const int position = placement.position_of(builder.me());
  const int next = placement.member(around(position, 1, size));
  const int previous = placement.member(around(position, -1, size));
  for (int turn = 0; turn < size - 1; ++turn) {
    if (next != has_all) builder.send(next, piece(around(position, -turn, size)));
    if (builder.me() != has_all) builder.receive(previous, piece(around(position, -turn - 1, size)));
    builder.wait();
  }
}

}  // namespace fairlead::collective
