#include <algorithm>

#include "collective/halving.h"
#include "collective/method.h"
#include "collective/reducing.h"

namespace fairlead::collective {

namespace {

using Reach = Pricer::Reach;

/// Reduces some of the vector, from `own` to `to`.
using Reducer = void (*)(Builder& builder, const Problem& problem, Range own, Range to);

/// Where the result goes, or on a member that gets none, a place to work in.
Range destination(Builder& builder, const Problem& problem, Range output) {
  const bool gets_result = problem.shape.collective == Collective::kAllreduce || builder.me() == problem.shape.root;
  return gets_result ? output : builder.scratch(output.bytes);
}

template <Reducer reducer>
void at_once(Builder& builder, const Problem& problem) {
  reducer(builder, problem, problem.input(), destination(builder, problem, problem.output()));
}

/// On one node, a slice is passed on while it is still in the cache. Between nodes the extra rounds would cost more.
template <Reducer reducer>
void in_segments(Builder& builder, const Problem& problem) {
  constexpr int kMostSlices = 1024;  // Keeps the schedule short.
  const std::size_t most = problem.machine.domains() > 1 ? 1 : std::max(1, kMostSlices / problem.size());
  const auto segments =
      static_cast<int>(std::clamp<std::size_t>(problem.block_bytes() / problem.model.slice_bytes, 1, most));
  for (int i = 0; i < segments; ++i) {
    const auto segment = [&](Range whole) { return slice(whole, problem.shape.grain, i, segments); };
    reducer(builder, problem, segment(problem.input()), destination(builder, problem, segment(problem.output())));
    builder.recycle_scratch();
  }
}

RangeAt slices(const Problem& problem, Range whole) {
  return [&problem, whole](int position) { return slice(whole, problem.shape.grain, position, problem.size()); };
}

Range my_slice(const Builder& builder, const Problem& problem, Range whole) {
  return slices(problem, whole)(problem.placement().position_of(builder.me()));
}

void reduce_slices(Builder& builder, const Problem& problem, Range own, Range to) {
  direct_reduce_scatter(builder, problem.placement(), problem.shape.order, slices(problem, own),
                        my_slice(builder, problem, to));
}

Seconds price_of_slices(const Pricer& p) { return p.all_to_all(p.block()) + p.fold(p.block()); }

namespace to_root {

void linear(Builder& builder, const Problem& problem, Range own, Range to) {
  if (builder.me() == problem.shape.root) {
    return collect(builder, problem.placement(), problem.shape.order, own, to, false);
  }
  builder.send(problem.shape.root, own);
  builder.wait();
}

void binomial(Builder& builder, const Problem& problem, Range own, Range to) {
  const Range value = reduce_up(builder, problem.placement(), problem.shape.root, own, to);
  if (builder.me() == problem.shape.root) builder.copy(value, to);
}

void halving(Builder& builder, const Problem& problem, Range own, Range to) {
  Halving halves(builder, problem.placement(), to, problem.shape.grain);
  halves.reduce_scatter(own);
  if (builder.me() == problem.shape.root) {
    for (int i = 0; i < halves.slices(); ++i) {
      if (halves.owner(i) != builder.me()) builder.receive(halves.owner(i), halves.range(i));
    }
  } else if (const std::optional<int> mine = halves.my_slice()) {
    builder.send(problem.shape.root, halves.range(*mine));
  }
}

void sliced(Builder& builder, const Problem& problem, Range own, Range to) {
  reduce_slices(builder, problem, own, to);
  if (builder.me() == problem.shape.root) return receive_from_all(builder, problem.placement(), slices(problem, to));
  builder.send(problem.shape.root, my_slice(builder, problem, to));
}

constexpr Method kMethods[] = {
    {Algorithm::kBinomial, kPairs, at_once<binomial>,
     [](const Pricer& p) { return p.tree({.bytes = p.bytes(), .reduces = true}); }},
    {Algorithm::kLinear, kNothing, at_once<linear>,
     [](const Pricer& p) { return p.star(p.bytes()) + p.fold(p.bytes(), 0); }},
    {Algorithm::kHalving, kPairs | kSlices, in_segments<halving>,
     [](const Pricer& p) { return p.halving(true) + p.star(p.block()); }},
    {Algorithm::kSliced, kSlices, in_segments<sliced>,
     [](const Pricer& p) { return price_of_slices(p) + p.star(p.block()); }},
};

}  // namespace to_root

namespace to_all {

void direct(Builder& builder, const Problem& problem, Range own, Range to) {
  send_to_all(builder, problem.placement(), always(own));
  collect(builder, problem.placement(), problem.shape.order, own, to, true);
}

void doubling(Builder& builder, const Problem& problem, Range own, Range to) {
  doubling_allreduce(builder, problem.placement(), own, to);
}

void linear(Builder& builder, const Problem& problem, Range own, Range to) {
  to_root::linear(builder, problem, own, to);
  if (builder.me() != problem.shape.root) return builder.receive(problem.shape.root, to);
  send_to_all(builder, problem.placement(), always(to));
}

void binomial(Builder& builder, const Problem& problem, Range own, Range to) {
  to_root::binomial(builder, problem, own, to);
  scatter_down(builder, problem.placement(), problem.shape.root, always(to));
}

void hierarchical(Builder& builder, const Problem& problem, Range own, Range to) {
  const Placement home = problem.placement().home_of(builder.me());
  const int leader = home.member(0);
  const Range value = reduce_up(builder, home, leader, own, to);
  if (builder.me() == leader) doubling_allreduce(builder, problem.placement().leaders(0), value, to);
  scatter_down(builder, home, leader, always(to));
}

void halving(Builder& builder, const Problem& problem, Range own, Range to) {
  Halving halves(builder, problem.placement(), to, problem.shape.grain);
  halves.reduce_scatter(own);
  halves.allgather();
}

void sliced(Builder& builder, const Problem& problem, Range own, Range to) {
  reduce_slices(builder, problem, own, to);
  send_to_all(builder, problem.placement(), always(my_slice(builder, problem, to)));
  receive_from_all(builder, problem.placement(), slices(problem, to));
}

void ring(Builder& builder, const Problem& problem, Range own, Range to) {
  if (problem.shape.order == Order::kAny) {
    ring_reduce_scatter(builder, problem.placement(), slices(problem, own), slices(problem, to),
                        my_slice(builder, problem, to));
  } else {
    reduce_slices(builder, problem, own, to);
  }
  ring_allgather(builder, problem.placement(), slices(problem, to));
}

Seconds price_of_hierarchical(const Pricer& p) {
  const Pricer::Load reducing{.bytes = p.bytes(), .reduces = true};
  return p.tree(reducing, Reach::kInsideNodes) + p.doubling(reducing, Reach::kBetweenNodes) +
         p.tree({p.bytes()}, Reach::kInsideNodes);
}

Seconds price_of_ring(const Pricer& p) {
  const Seconds round_the_ring = p.ring(p.block()) + p.reduce(p.bytes() - p.block());
  return (p.order() == Order::kAny ? round_the_ring : price_of_slices(p)) + p.ring(p.block());
}

constexpr Method kMethods[] = {
    {Algorithm::kDirect, kNothing, at_once<direct>,
     [](const Pricer& p) { return p.all_to_all(p.bytes()) + p.fold(p.bytes()); }},
    {Algorithm::kDoubling, kPairs, at_once<doubling>,
     [](const Pricer& p) { return p.doubling({.bytes = p.bytes(), .reduces = true}); }},
    {Algorithm::kLinear, kNothing, at_once<linear>,
     [](const Pricer& p) { return 2 * p.star(p.bytes()) + p.fold(p.bytes(), 0); }},
    {Algorithm::kBinomial, kPairs, at_once<binomial>,
     [](const Pricer& p) { return p.tree({.bytes = p.bytes(), .reduces = true}) + p.tree({p.bytes()}); }},
    {Algorithm::kHierarchical, kPairs | kDomains, at_once<hierarchical>, price_of_hierarchical},
    {Algorithm::kHalving, kPairs | kSlices, in_segments<halving>,
     [](const Pricer& p) { return p.halving(true) + p.halving(false); }},
    {Algorithm::kSliced, kSlices, in_segments<sliced>,
     [](const Pricer& p) { return price_of_slices(p) + p.all_to_all(p.block()); }},
    {Algorithm::kRing, kSlices, in_segments<ring>, price_of_ring},
};

}  // namespace to_all

}  // namespace

constinit const Methods reduce_methods = to_root::kMethods;
constinit const Methods allreduce_methods = to_all::kMethods;

}  // namespace fairlead::collective
