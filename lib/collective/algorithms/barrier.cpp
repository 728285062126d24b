#include "collective/method.h"
#include "collective/patterns.h"

namespace fairlead::collective {

namespace {

using Reach = Pricer::Reach;

constexpr Range kSignal{};

void direct(Builder& builder, const Problem& problem) {
  send_to_all(builder, problem.placement(), always(kSignal));
  receive_from_all(builder, problem.placement(), always(kSignal));
}

void dissemination(Builder& builder, const Problem& problem) {
  for (int distance = 1; distance < problem.size(); distance *= 2) {
    builder.send(around(builder.me(), distance, problem.size()), kSignal);
    builder.receive(around(builder.me(), -distance, problem.size()), kSignal);
    builder.wait();
  }
}

void linear(Builder& builder, const Problem& problem) {
  if (builder.me() != 0) {
    builder.send(0, kSignal);
    return builder.receive(0, kSignal);
  }
  receive_from_all(builder, problem.placement(), always(kSignal));
  builder.wait();
  send_to_all(builder, problem.placement(), always(kSignal));
}

void binomial(Builder& builder, const Problem& problem) {
  gather_up(builder, problem.placement(), 0, always(kSignal));
  scatter_down(builder, problem.placement(), 0, always(kSignal));
}

void hierarchical(Builder& builder, const Problem& problem) {
  const Placement& placement = problem.placement();
  const Placement home = placement.home_of(builder.me());
  const int leader = home.member(0);
  gather_up(builder, home, leader, always(kSignal));
  if (builder.me() == leader) doubling_allgather(builder, placement.leaders(0), always(kSignal));
  scatter_down(builder, home, leader, always(kSignal));
}

constexpr Method kMethods[] = {
    {Algorithm::kDissemination, kNothing, dissemination,
     [](const Pricer& p) { return p.exchange(0) * p.log_rounds(); }},
    {Algorithm::kDirect, kNothing, direct, [](const Pricer& p) { return p.all_to_all(0); }},
    {Algorithm::kLinear, kNothing, linear, [](const Pricer& p) { return 2 * p.star(0); }},
    {Algorithm::kBinomial, kNothing, binomial, [](const Pricer& p) { return 2 * p.tree({}); }},
    {Algorithm::kHierarchical, kNothing, hierarchical,
     [](const Pricer& p) { return 2 * p.tree({}, Reach::kInsideNodes) + p.doubling({}, Reach::kBetweenNodes); }},
};

}  // namespace

constinit const Methods barrier_methods = kMethods;

}  // namespace fairlead::collective
