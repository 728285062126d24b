#include "collective/method.h"

namespace fairlead::collective {

namespace {

void direct(Builder& builder, const Problem& problem) {
  const Neighbors& neighbors = *problem.neighbors;
  const bool same_for_all = problem.shape.collective == Collective::kNeighborAllgather;
  for (int edge = 0; edge < std::ssize(neighbors.destinations); ++edge) {
    const int peer = neighbors.destinations[edge];
    if (peer == Neighbors::kNobody) continue;
    builder.send(peer, same_for_all ? whole_block(Area::kInput, 0) : whole_block(Area::kInputBlock, edge));
  }
  for (int i = 0; i < std::ssize(neighbors.sources); ++i) {
    // A member that is both neighbours sends down first, and that message is the one from above.
    const int edge = neighbors.cartesian ? i ^ 1 : i;
    const int peer = neighbors.sources[edge];
    if (peer != Neighbors::kNobody) builder.receive(peer, whole_block(Area::kOutputBlock, edge));
  }
}

constexpr Method kMethods[] = {
    {Algorithm::kDirect, kNothing, direct, [](const Pricer& p) { return p.exchange(0); }},
};

}  // namespace

constinit const Methods neighbor_methods = kMethods;

}  // namespace fairlead::collective
