#include "collective/method.h"
#include "collective/patterns.h"

namespace fairlead::collective {

namespace {

/// Where a holder keeps the blocks of its span, in order of position.
class Stage {
 public:
  /// `own` is this member's block, and `all` the root's buffer; either serves if it can.
  Stage(Builder& builder, const Problem& problem, Range own, Range all)
      : span_(held_span(problem.placement(), builder.me(), problem.shape.root)), block_bytes_(problem.block_bytes()) {
    if (builder.me() == problem.shape.root && problem.placement().is_in_rank_order()) {
      range_ = all;
    } else {
      range_ = span_.size() == 1 ? own : builder.scratch(span_.size() * block_bytes_);
    }
  }

  Range operator()(Span span) const {
    return range_.part((span.begin - span_.begin) * block_bytes_, span.size() * block_bytes_);
  }
  Range at(int position) const { return (*this)({position, position + 1}); }

 private:
  Span span_;
  std::size_t block_bytes_;
  Range range_;
};

bool is_irregular(const Problem& problem) {
  return problem.shape.collective == Collective::kGatherv || problem.shape.collective == Collective::kScatterv;
}

// Where a member's block lies on the root, and where this member's own one lies.
Range gathered(const Problem& problem, int member) {
  return is_irregular(problem) ? whole_block(Area::kOutputBlock, member) : problem.block(Area::kOutput, member);
}
Range to_scatter(const Problem& problem, int member) {
  return is_irregular(problem) ? whole_block(Area::kInputBlock, member) : problem.block(Area::kInput, member);
}
Range own_block(const Problem& problem, Area area, Range in_place) {
  if (problem.shape.in_place) return in_place;
  return is_irregular(problem) ? whole_block(area, 0) : problem.block(area, 0);
}

void linear_gather(Builder& builder, const Problem& problem) {
  const Range own = own_block(problem, Area::kInput, gathered(problem, builder.me()));
  if (builder.me() != problem.shape.root) return builder.send(problem.shape.root, own);
  receive_from_all(builder, problem.flat, [&](int member) { return gathered(problem, member); });
  builder.copy(own, gathered(problem, builder.me()));
}

void linear_scatter(Builder& builder, const Problem& problem) {
  const Range own = own_block(problem, Area::kOutput, to_scatter(problem, builder.me()));
  if (builder.me() != problem.shape.root) return builder.receive(problem.shape.root, own);
  send_to_all(builder, problem.flat, [&](int member) { return to_scatter(problem, member); });
  builder.copy(to_scatter(problem, builder.me()), own);
}

void binomial_gather(Builder& builder, const Problem& problem) {
  const Placement& placement = problem.placement();
  const Range own = own_block(problem, Area::kInput, gathered(problem, builder.me()));
  const Stage stage(builder, problem, own, problem.output());
  builder.copy(own, stage.at(placement.position_of(builder.me())));
  gather_up(builder, placement, problem.shape.root, stage);
  if (builder.me() != problem.shape.root) return;
  for (int i = 0; i < problem.size(); ++i) builder.copy(stage.at(i), gathered(problem, placement.member(i)));
}

void binomial_scatter(Builder& builder, const Problem& problem) {
  const Placement& placement = problem.placement();
  const Range own = own_block(problem, Area::kOutput, to_scatter(problem, builder.me()));
  const Stage stage(builder, problem, own, {Area::kInput, 0, 0, problem.shape.bytes});
  if (builder.me() == problem.shape.root) {
    for (int i = 0; i < problem.size(); ++i) builder.copy(to_scatter(problem, placement.member(i)), stage.at(i));
  }
  scatter_down(builder, placement, problem.shape.root, stage);
  if (!problem.shape.in_place) builder.copy(stage.at(placement.position_of(builder.me())), own);
}

Seconds price_of_linear(const Pricer& p) { return p.star(p.block()); }
Seconds price_of_binomial(const Pricer& p) { return p.tree({.bytes_each = p.block()}) + p.copy(p.block()); }

constexpr Method kGathers[] = {
    {Algorithm::kLinear, kNothing, linear_gather, price_of_linear},
    {Algorithm::kBinomial, kNothing, binomial_gather, price_of_binomial},
};
constexpr Method kScatters[] = {
    {Algorithm::kLinear, kNothing, linear_scatter, price_of_linear},
    {Algorithm::kBinomial, kNothing, binomial_scatter, price_of_binomial},
};

}  // namespace

constinit const Methods gather_methods = kGathers;
constinit const Methods scatter_methods = kScatters;
// Only the root knows the sizes, so nobody else can forward.
constinit const Methods gatherv_methods = Methods(kGathers).first(1);
constinit const Methods scatterv_methods = Methods(kScatters).first(1);

}  // namespace fairlead::collective
