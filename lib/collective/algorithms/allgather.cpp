#include <algorithm>

#include "collective/method.h"
#include "collective/patterns.h"

namespace fairlead::collective {

namespace {

using Reach = Pricer::Reach;

Range block_of(const Problem& problem, int member) {
  return problem.sizes.empty() ? problem.block(Area::kOutput, member)
                               : Range{Area::kOutputBlock, member, 0, problem.sizes[member]};
}

Range own_block(const Builder& builder, const Problem& problem) {
  return problem.shape.in_place ? block_of(problem, builder.me())
                                : Range{Area::kInput, 0, 0, problem.block_bytes(builder.me())};
}

/// All blocks end to end in order of position, starting at `first`, so that several make one message. It starts with
/// this member's block in it.
class Line {
 public:
  Line(Builder& builder, const Problem& problem, int first = 0)
      : builder_(builder), problem_(problem), first_(first), offsets_{0} {
    const Placement& placement = problem.placement();
    for (int i = 0; i < problem.size(); ++i) offsets_.push_back(offsets_.back() + problem.block_bytes(member_at(i)));
    const bool is_output = first == 0 && problem.sizes.empty() && placement.is_in_rank_order();
    range_ = is_output ? problem.output() : builder.scratch(offsets_.back());
    const int mine = around(placement.position_of(builder.me()), -first, problem.size());
    builder.copy(own_block(builder, problem), over({mine, mine + 1}));
  }

  Range over(Span span) const { return range_.part(offsets_[span.begin], offsets_[span.end] - offsets_[span.begin]); }

  void copy_to_output() const {
    for (int i = 0; i < problem_.size(); ++i) builder_.copy(over({i, i + 1}), block_of(problem_, member_at(i)));
  }

 private:
  int member_at(int index) const { return problem_.placement().member(around(first_, index, problem_.size())); }

  Builder& builder_;
  const Problem& problem_;
  int first_;
  std::vector<std::size_t> offsets_;
  Range range_;
};

void direct(Builder& builder, const Problem& problem) {
  send_to_all(builder, problem.flat, always(own_block(builder, problem)));
  receive_from_all(builder, problem.flat, [&](int member) { return block_of(problem, member); });
  builder.copy(own_block(builder, problem), block_of(problem, builder.me()));
}

void ring(Builder& builder, const Problem& problem) {
  const Placement& placement = problem.placement();
  builder.copy(own_block(builder, problem), block_of(problem, builder.me()));
  ring_allgather(builder, placement, [&](int position) { return block_of(problem, placement.member(position)); });
}

void doubling(Builder& builder, const Problem& problem) {
  const Line line(builder, problem);
  doubling_allgather(builder, problem.placement(), [&](Span span) { return line.over(span); });
  line.copy_to_output();
}

void bruck(Builder& builder, const Problem& problem) {
  const Placement& placement = problem.placement();
  const int size = problem.size();
  const int position = placement.position_of(builder.me());
  const Line line(builder, problem, position);
  for (int have = 1; have < size; have *= 2) {
    const int more = std::min(have, size - have);
    builder.send(placement.member(around(position, -have, size)), line.over({0, more}));
    builder.receive(placement.member(around(position, have, size)), line.over({have, have + more}));
    builder.wait();
  }
  line.copy_to_output();
}

void hierarchical(Builder& builder, const Problem& problem) {
  const Placement& placement = problem.placement();
  const Placement home = placement.home_of(builder.me());
  const int leader = home.member(0);
  const int first = placement.position_of(leader);
  const Line line(builder, problem);
  gather_up(builder, home, leader, [&](Span span) { return line.over({first + span.begin, first + span.end}); });
  if (builder.me() == leader) {
    doubling_allgather(builder, placement.leaders(0), [&](Span domains) {
      return line.over({placement.domain(domains.begin).begin, placement.domain(domains.end - 1).end});
    });
  }
  scatter_down(builder, home, leader, always(line.over(placement.all())));
  line.copy_to_output();
}

Seconds price_of_hierarchical(const Pricer& p) {
  const Pricer::Load blocks{.bytes_each = p.block()};
  return p.tree(blocks, Reach::kInsideNodes) + p.doubling(blocks, Reach::kBetweenNodes) +
         p.tree({p.bytes()}, Reach::kInsideNodes) + p.copy(p.block());
}

constexpr Method kMethods[] = {
    {Algorithm::kDirect, kNothing, direct, [](const Pricer& p) { return p.all_to_all(p.block()); }},
    {Algorithm::kDoubling, kNothing, doubling,
     [](const Pricer& p) { return p.doubling({.bytes_each = p.block()}) + p.copy(p.block()); }},
    {Algorithm::kBruck, kNothing, bruck,
     [](const Pricer& p) {
       const double rounds = std::max(1.0, p.log_rounds());
       return p.exchange((p.bytes() - p.block()) / rounds) * rounds + p.copy(p.bytes(), p.size());
     }},
    {Algorithm::kRing, kNothing, ring, [](const Pricer& p) { return p.ring(p.block()) + p.copy(p.block()); }},
    {Algorithm::kHierarchical, kNothing, hierarchical, price_of_hierarchical},
};

}  // namespace

constinit const Methods allgather_methods = kMethods;

}  // namespace fairlead::collective
