#include <algorithm>

#include "collective/halving.h"
#include "collective/method.h"
#include "collective/reducing.h"

namespace fairlead::collective {

namespace {

/// Each member's block of a vector.
class Blocks {
 public:
  explicit Blocks(const Problem& problem) : placement_(problem.placement()), offsets_{0} {
    for (int member = 0; member < problem.size(); ++member) {
      offsets_.push_back(offsets_.back() + problem.block_bytes(member));
    }
  }

  Range of(int member, Range vector) const {
    return vector.part(offsets_[member], offsets_[member + 1] - offsets_[member]);
  }
  RangeAt by_position(Range vector) const {
    return [this, vector](int position) { return of(placement_.member(position), vector); };
  }

 private:
  const Placement& placement_;
  std::vector<std::size_t> offsets_;
};

Range result(const Builder& builder, const Problem& problem) {
  return problem.output().part(0, problem.block_bytes(builder.me()));
}

/// In place, the start of the buffer is still being sent while the result forms.
Range workplace(Builder& builder, const Problem& problem) {
  return problem.shape.in_place ? builder.scratch(problem.block_bytes(builder.me())) : result(builder, problem);
}

Range overlap(Range a, Range b) {
  const std::size_t begin = std::max(a.offset, b.offset);
  const std::size_t end = std::min(a.offset + a.bytes, b.offset + b.bytes);
  return {a.area, a.block, begin, end > begin ? end - begin : 0};
}

void direct(Builder& builder, const Problem& problem) {
  const Blocks blocks(problem);
  const Range to = workplace(builder, problem);
  direct_reduce_scatter(builder, problem.placement(), problem.shape.order, blocks.by_position(problem.input()), to);
  builder.copy(to, result(builder, problem));
}

void ring(Builder& builder, const Problem& problem) {
  const Blocks blocks(problem);
  const Range to = workplace(builder, problem);
  const Range partial = builder.scratch(problem.shape.bytes);
  ring_reduce_scatter(builder, problem.placement(), blocks.by_position(problem.input()), blocks.by_position(partial),
                      to);
  builder.copy(to, result(builder, problem));
}

void binomial(Builder& builder, const Problem& problem) {
  const Blocks blocks(problem);
  const Range total = builder.scratch(problem.shape.bytes);
  const Range value = reduce_up(builder, problem.placement(), 0, problem.input(), total);
  if (builder.me() != 0) return builder.receive(0, result(builder, problem));
  send_to_all(builder, problem.placement(), blocks.by_position(value));
  builder.copy(blocks.of(0, value), result(builder, problem));
}

// Slices and blocks are cut differently, so owners then hand on what belongs to others.
void halving(Builder& builder, const Problem& problem) {
  const Blocks blocks(problem);
  const Range work = builder.scratch(problem.shape.bytes);
  Halving halves(builder, problem.placement(), work, problem.shape.grain);
  halves.reduce_scatter(problem.input());
  if (const std::optional<int> mine = halves.my_slice()) {
    const Range owned = halves.range(*mine);
    const RangeAt block = blocks.by_position(work);
    send_to_all(builder, problem.placement(), [&](int position) { return overlap(owned, block(position)); });
  }
  const Range wanted = blocks.of(builder.me(), work);
  for (int i = 0; i < halves.slices(); ++i) {
    const Range piece = overlap(halves.range(i), wanted);
    if (piece.bytes == 0) continue;
    const Range to = result(builder, problem).part(piece.offset - wanted.offset, piece.bytes);
    if (halves.owner(i) == builder.me()) {
      builder.copy(piece, to);
    } else {
      builder.receive(halves.owner(i), to);
    }
  }
}

constexpr Method kMethods[] = {
    {Algorithm::kDirect, kNothing, direct, [](const Pricer& p) { return p.all_to_all(p.block()) + p.fold(p.block()); }},
    {Algorithm::kBinomial, kPairs, binomial,
     [](const Pricer& p) { return p.tree({.bytes = p.bytes(), .reduces = true}) + p.star(p.block()); }},
    {Algorithm::kHalving, kPairs | kSlices, halving,
     [](const Pricer& p) { return p.halving(true) + p.exchange(p.block()); }},
    {Algorithm::kRing, kAnyOrder, ring,
     [](const Pricer& p) { return p.ring(p.block()) + p.reduce(p.bytes() - p.block()); }},
};

}  // namespace

constinit const Methods reduce_scatter_methods = kMethods;

}  // namespace fairlead::collective
