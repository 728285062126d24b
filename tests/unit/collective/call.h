#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "collective/shape.h"

namespace fairlead::collective {

using Sizes = std::vector<std::size_t>;
using DomainIds = std::vector<std::int32_t>;

/// The edges of all members, and what MPI says travels over each.
struct Topology {
  std::vector<Neighbors> members;
  std::vector<std::vector<int>> sent_as;  ///< For each member's sources, that edge's index among their destinations.

  static Topology grid(const std::vector<int>& extents, const std::vector<bool>& periodic);
  /// With repeated edges, loops and members that have none.
  static Topology random_graph(int size, std::uint64_t seed);
};

/// What one block of a member's output must be.
struct Expected {
  int member = Neighbors::kNobody;  ///< Whose input block it is. With kNobody and no contributors, it is untouched.
  int block = 0;
  int contributors = 0;  ///< Or it reduces that block of so many members, from 0 up.
};

/// A collective call as MPI defines it, for all members and with no algorithm. Buffers are blocks end to end.
struct Call {
  Collective collective{};
  int size = 1;
  int root = 0;
  bool wants_in_place = false;
  bool wants_uneven = false;  ///< Where the collective has both forms.
  std::size_t bytes = 0;      ///< Of a block. Uneven ones have 0 to 3 times as many.
  const Topology* topology = nullptr;

  bool reduces() const { return collective >= Collective::kReduce && collective <= Collective::kExscan; }
  bool is_among_neighbors() const { return collective >= Collective::kNeighborAllgather; }
  bool has_root() const;
  bool is_uneven() const;
  bool is_in_place(int member) const;

  Sizes inputs(int member) const;
  Sizes outputs(int member) const;
  std::vector<Expected> expected(int member) const;
  /// In place, which block of the output the input starts at.
  int first_input_block(int member) const;

 private:
  std::size_t block_bytes(int first, int second = 0) const;
};

std::size_t total(const Sizes& sizes);
/// Where each block starts, and then the total.
Sizes offsets_of(const Sizes& sizes);

/// Joins neighbours, round after round; one that is left over waits for the next round.
template <typename Value, typename Join>
Value pairwise(std::vector<Value> values, const Join& join) {
  for (std::size_t gap = 1; gap < values.size(); gap *= 2) {
    for (std::size_t i = 0; i + gap < values.size(); i += 2 * gap) values[i] = join(values[i], values[i + gap]);
  }
  return values.front();
}

/// The tree of docs/collectives.md over `members`, which are in rank order, written without Placement.
template <typename Value, typename Join>
Value by_the_tree(const std::vector<Value>& values, std::vector<int> members, const std::vector<DomainIds>& levels,
                  const Join& join, std::size_t level = 0) {
  if (members.size() == 1) return values[members.front()];
  std::vector<Value> parts;
  while (!members.empty()) {
    std::vector<int> domain;
    std::vector<int> others;
    for (const int member : members) {
      const bool belongs =
          level < levels.size() ? levels[level][member] == levels[level][members.front()] : domain.empty();
      (belongs ? domain : others).push_back(member);
    }
    parts.push_back(by_the_tree(values, domain, levels, join, level + 1));
    members = others;
  }
  return pairwise(parts, join);
}

std::vector<int> first_members(int count);

}  // namespace fairlead::collective
