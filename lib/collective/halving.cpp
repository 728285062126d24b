#include "collective/halving.h"

#include <bit>
#include <boost/range/adaptor/reversed.hpp>

#include "collective/patterns.h"

namespace fairlead::collective {

Halving::Halving(Builder& builder, const Placement& placement, Range work, std::size_t grain)
    : builder_(builder),
      placement_(placement),
      work_(work),
      grain_(grain),
      position_(placement.position_of(builder.me())),
      forks_(placement.forks(position_)) {}

int Halving::width(Span span) { return static_cast<int>(std::bit_floor(static_cast<unsigned>(span.size()))); }

Range Halving::part(Range vector, Span span, int slice) const {
  return collective::slice(vector, grain_, slice, width(span));
}

// Owners keep some of what they had: equal sides take alternate slices, and a side that is wide enough takes all.
// Where neither holds, the first positions own the slices in order.
int Halving::owner(Span span, int slice) const {
  if (span.size() == 1) return placement_.member(span.begin);
  const Span left{span.begin, placement_.split(span)};
  const Span right{left.end, span.end};
  if (width(left) == width(right)) return owner(slice % 2 == 0 ? left : right, slice / 2);
  const Span wider = width(left) > width(right) ? left : right;
  return width(wider) == width(span) ? owner(wider, slice) : placement_.member(span.begin + slice);
}

std::optional<int> Halving::my_slice(Span span) const {
  std::optional<int> slice = 0;
  for (const Fork& fork : forks_) {
    const Span both = fork.both();
    if (both.size() > span.size()) break;
    if (width(fork.mine) == width(fork.theirs)) {
      if (slice) slice = 2 * *slice + (fork.is_left() ? 0 : 1);
    } else if (width(fork.theirs) == width(both)) {
      slice.reset();
    } else if (width(fork.mine) != width(both)) {
      slice = position_ - both.begin;
      if (*slice >= width(both)) slice.reset();
    }
  }
  return slice;
}

int Halving::supplier(const Fork& fork, Span side, int slice) const {
  return owner(side, slice / (width(fork.both()) / width(side)));
}

template <typename Visit>
void Halving::for_each_supplied(const Fork& fork, const Visit& visit) const {
  const std::optional<int> mine = my_slice(fork.mine);
  if (!mine) return;
  const int finer = width(fork.both()) / width(fork.mine);
  for (int slice = *mine * finer; slice < (*mine + 1) * finer; ++slice) {
    if (const int member = owner(fork.both(), slice); member != builder_.me()) visit(member, slice);
  }
}

void Halving::reduce_scatter(Range own) {
  Range value = own;
  for (const Fork& fork : forks_) {
    for_each_supplied(fork, [&](int member, int slice) { builder_.send(member, part(value, fork.both(), slice)); });
    if (const std::optional<int> slice = my_slice(fork.both())) reduce_slice(fork, *slice, value);
    builder_.wait();
    value = work_;
  }
  builder_.copy(value, work_);
}

void Halving::reduce_slice(const Fork& fork, int slice, Range value) {
  const Range to = part(work_, fork.both(), slice);
  const int ours = supplier(fork, fork.mine, slice);
  const int theirs = supplier(fork, fork.theirs, slice);
  if (ours == builder_.me()) {
    return builder_.combine(theirs, fork.is_left() ? Side::kRight : Side::kLeft, part(value, fork.both(), slice), to);
  }
  const Range left = builder_.scratch(to.bytes);
  builder_.receive(fork.is_left() ? ours : theirs, left);
  builder_.receive(fork.is_left() ? theirs : ours, to);
  builder_.wait();
  builder_.reduce(left, to, to);
}

void Halving::allgather() {
  for (const Fork& fork : boost::adaptors::reverse(forks_)) {
    const Span both = fork.both();
    if (const std::optional<int> slice = my_slice(both)) {
      for (const Span side : {fork.theirs, fork.mine}) {
        const int member = supplier(fork, side, *slice);
        if (member != builder_.me()) builder_.send(member, part(work_, both, *slice));
      }
    }
    for_each_supplied(fork, [&](int member, int slice) { builder_.receive(member, part(work_, both, slice)); });
    builder_.wait();
  }
}

}  // namespace fairlead::collective
