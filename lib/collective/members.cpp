#include "collective/members.h"

namespace fairlead::collective {

MembersRef Members::world(int size) { return std::make_shared<const Members>(Members(size, {})); }

MembersRef Members::of(std::vector<std::int32_t> world_ranks) {
  const int size = static_cast<int>(world_ranks.size());
  int same = 0;
  while (same < size && world_ranks[same] == same) ++same;
  return same == size ? world(size) : std::make_shared<const Members>(Members(size, std::move(world_ranks)));
}

const Placement& Members::placement(const std::vector<std::int32_t>& node_of) const {
  if (placement_) return *placement_;
  std::vector<std::int32_t> nodes(size_);
  for (int member = 0; member < size_; ++member) nodes[member] = node_of[world_rank(member)];
  return placement_.emplace(std::span(&nodes, 1));
}

}  // namespace fairlead::collective
