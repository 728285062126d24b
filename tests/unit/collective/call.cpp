#include "unit/collective/call.h"

#include <algorithm>
#include <numeric>

#include "support/dice.h"

namespace fairlead::collective {

using enum Collective;

Topology Topology::grid(const std::vector<int>& extents, const std::vector<bool>& periodic) {
  Topology grid;
  const int size = std::accumulate(extents.begin(), extents.end(), 1, std::multiplies());
  for (int member = 0; member < size; ++member) {
    Neighbors& neighbors = grid.members.emplace_back(Neighbors{.sources = {}, .destinations = {}, .cartesian = true});
    std::vector<int>& sent_as = grid.sent_as.emplace_back();
    int stride = 1;
    for (int dimension = 0; dimension < std::ssize(extents); stride *= extents[dimension++]) {
      const int extent = extents[dimension];
      const int here = member / stride % extent;
      for (const int there : {here - 1, here + 1}) {
        const bool exists = periodic[dimension] || (there >= 0 && there < extent);
        neighbors.sources.push_back(exists ? member + ((there + extent) % extent - here) * stride : Neighbors::kNobody);
        sent_as.push_back(2 * dimension + (there < here ? 1 : 0));
      }
    }
    neighbors.destinations = neighbors.sources;
  }
  return grid;
}

Topology Topology::random_graph(int size, std::uint64_t seed) {
  test::Dice dice(seed);
  Topology graph{std::vector<Neighbors>(size), std::vector<std::vector<int>>(size)};
  for (int edge = 0; edge < 2 * size; ++edge) {
    const auto from = static_cast<int>(dice.below(size));
    const auto to = static_cast<int>(dice.below(size));
    for (std::size_t copies = 1 + dice.below(2); copies != 0; --copies) {
      graph.sent_as[to].push_back(static_cast<int>(graph.members[from].destinations.size()));
      graph.members[from].destinations.push_back(to);
      graph.members[to].sources.push_back(from);
    }
  }
  return graph;
}

bool Call::has_root() const {
  return collective == kBcast || collective == kReduce || (collective >= kGather && collective <= kScatterv);
}

bool Call::is_uneven() const {
  if (collective == kReduceScatter || is_among_neighbors()) return wants_uneven;
  return collective == kGatherv || collective == kScatterv || collective == kAllgatherv || collective == kAlltoallv;
}

bool Call::is_in_place(int member) const {
  if (collective == kBcast) return member == root;
  return wants_in_place && collective != kBarrier && !is_among_neighbors() && (!has_root() || member == root);
}

std::size_t Call::block_bytes(int first, int second) const {
  if (!is_uneven()) return bytes;
  if (collective == kAlltoallv && wants_in_place && first > second) std::swap(first, second);
  return bytes * test::Dice((first * 4099 + second) * 31 + size).below(4);
}

Sizes Call::inputs(int member) const {
  Sizes sizes;
  switch (collective) {
    case kBarrier:
      break;
    case kScatter:
    case kScatterv:
    case kReduceScatter:
      for (int to = 0; to < size && (collective == kReduceScatter || member == root); ++to) {
        sizes.push_back(block_bytes(to));
      }
      break;
    case kAlltoall:
    case kAlltoallv:
      for (int to = 0; to < size; ++to) sizes.push_back(block_bytes(member, to));
      break;
    case kNeighborAlltoall:
      for (int edge = 0; edge < std::ssize(topology->members[member].destinations); ++edge) {
        sizes.push_back(block_bytes(member, edge));
      }
      break;
    default:
      if (collective != kBcast || member == root) sizes.push_back(block_bytes(member));
  }
  return sizes;
}

Sizes Call::outputs(int member) const {
  Sizes sizes;
  const bool is_dealt = collective == kScatter || collective == kScatterv || collective == kReduceScatter;
  for (const Expected& block : expected(member)) {
    sizes.push_back(is_dealt ? block_bytes(member) : block_bytes(block.member, block.block));
  }
  return sizes;
}

std::vector<Expected> Call::expected(int member) const {
  const auto reduction_of = [](int contributors, int block = 0) {
    return std::vector<Expected>{{.block = block, .contributors = contributors}};
  };
  std::vector<Expected> blocks;
  switch (collective) {
    case kBarrier:
      return {};
    case kBcast:
      return {{root}};
    case kReduce:
    case kAllreduce:
      return collective == kAllreduce || member == root ? reduction_of(size) : blocks;
    case kReduceScatter:
      return reduction_of(size, member);
    case kScan:
      return reduction_of(member + 1);
    case kExscan:
      return reduction_of(member);
    case kScatter:
    case kScatterv:
      return is_in_place(member) ? blocks : std::vector<Expected>{{root, member}};
    case kNeighborAllgather:
    case kNeighborAlltoall:
      for (const int source : topology->members[member].sources) {
        blocks.push_back({source, collective == kNeighborAlltoall ? topology->sent_as[member][blocks.size()] : 0});
      }
      return blocks;
    default:
      for (int from = 0; from < size && (!has_root() || member == root); ++from) {
        blocks.push_back({from, collective >= kAlltoall ? member : 0});
      }
      return blocks;
  }
}

int Call::first_input_block(int member) const { return collective >= kGather && collective < kAlltoall ? member : 0; }

std::size_t total(const Sizes& sizes) { return std::accumulate(sizes.begin(), sizes.end(), std::size_t{0}); }

Sizes offsets_of(const Sizes& sizes) {
  Sizes offsets(sizes.size() + 1);
  std::partial_sum(sizes.begin(), sizes.end(), offsets.begin() + 1);
  return offsets;
}

std::vector<int> first_members(int count) {
  std::vector<int> members(count);
  std::iota(members.begin(), members.end(), 0);
  return members;
}

}  // namespace fairlead::collective
