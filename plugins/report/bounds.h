#pragma once

#include <algorithm>
#include <cstddef>

// What keeps a report, and the memory of the rank that writes it, growing with the ranks and not with their pairs.
namespace fairlead::report {

inline constexpr std::size_t kMostRows = 64;  ///< Of each list but that of the ranks.
inline constexpr std::size_t kMostCallsOfRank = 4;

constexpr int ranks_per_cell(int ranks) { return (ranks + 63) / 64; }
constexpr std::size_t most_peers_of_rank(int ranks) { return std::clamp(16384 / ranks, 2, 64); }
/// Route tables are large, and much alike.
constexpr bool tells_decisions(int rank, int ranks) { return rank % ((ranks + 255) / 256) == 0; }

}  // namespace fairlead::report
