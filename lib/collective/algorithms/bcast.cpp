#include "collective/method.h"
#include "collective/patterns.h"

namespace fairlead::collective {

namespace {

/// The root deals out slices, which then go round.
void scatter_and_ring(Builder& builder, const Placement& placement, int root, Range data) {
  const auto piece = [&](int position) { return slice(data, 1, position, placement.size()); };
  if (builder.me() == root) {
    send_to_all(builder, placement, piece);
  } else {
    builder.receive(root, piece(placement.position_of(builder.me())));
    builder.wait();
  }
  ring_allgather(builder, placement, piece, root);
}

void linear(Builder& builder, const Problem& problem) {
  if (builder.me() != problem.shape.root) return builder.receive(problem.shape.root, problem.output());
  send_to_all(builder, problem.placement(), always(problem.output()));
}

void binomial(Builder& builder, const Problem& problem) {
  scatter_down(builder, problem.placement(), problem.shape.root, always(problem.output()));
}

void ring(Builder& builder, const Problem& problem) {
  scatter_and_ring(builder, problem.placement(), problem.shape.root, problem.output());
}

void hierarchical(Builder& builder, const Problem& problem) {
  const Placement& placement = problem.placement();
  const Placement leaders = placement.leaders(problem.shape.root);
  const int leader = leaders.member(placement.domain_at(placement.position_of(builder.me())));
  if (builder.me() == leader) scatter_and_ring(builder, leaders, problem.shape.root, problem.output());
  scatter_down(builder, placement.home_of(builder.me()), leader, always(problem.output()));
}

constexpr Method kMethods[] = {
    {Algorithm::kBinomial, kNothing, binomial, [](const Pricer& p) { return p.tree({p.bytes()}); }},
    {Algorithm::kLinear, kNothing, linear, [](const Pricer& p) { return p.star(p.bytes()); }},
    {Algorithm::kRing, kNothing, ring, [](const Pricer& p) { return p.star(p.block()) + p.ring(p.block()); }},
    {Algorithm::kHierarchical, kNothing, hierarchical,
     [](const Pricer& p) { return p.leaders_ring(p.bytes()) + p.tree({p.bytes()}, Pricer::Reach::kInsideNodes); }},
};

}  // namespace

constinit const Methods bcast_methods = kMethods;

}  // namespace fairlead::collective
