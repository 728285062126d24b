#include "select/lower_envelope.h"

#include <algorithm>
#include <cmath>
#include <cstdint>

namespace fairlead {
namespace {

/// A candidate, over sizes where its cost is one straight line.
struct Contender {
  const Candidate* candidate;
  Cost cost;

  bool beats(const Contender& rival, std::size_t bytes) const {
    // Subtracting first keeps a difference in fixed costs from being rounded away at huge sizes.
    const Seconds excess = Cost{cost.fixed - rival.cost.fixed, cost.per_byte - rival.cost.per_byte}.at(bytes);
    return excess < Seconds(0) || (excess == Seconds(0) && candidate < rival.candidate);
  }
};

Cost line_at(const CostCurve& curve, std::size_t bytes) {
  constexpr Cost kLastResort{Seconds(1e100), {}};
  const Cost line = std::ranges::lower_bound(curve.pieces(), bytes, {}, &CostCurve::Piece::up_to)->cost;
  return std::isfinite(line.at(1).count()) ? line : kLastResort;
}

/// Between two of these, every cost is straight and the same candidates are open.
std::vector<std::size_t> edges_of(std::span<const Candidate> candidates, std::vector<std::size_t> edges) {
  for (const Candidate& candidate : candidates) {
    edges.push_back(candidate.max_bytes);
    for (const CostCurve::Piece& piece : candidate.cost.pieces()) edges.push_back(piece.up_to);
  }
  std::ranges::sort(edges);
  edges.erase(std::unique(edges.begin(), edges.end()), edges.end());
  return edges;
}

template <typename Predicate>
void keep_if_any(std::vector<Contender>& contenders, Predicate keeps) {
  const auto drops = [&](const Contender& one) { return !keeps(*one.candidate); };
  if (!std::ranges::all_of(contenders, drops)) std::erase_if(contenders, drops);
}

/// The largest size from `first` to `last` up to which none of `rivals`, whose costs all rise slower, beats `leader`.
std::size_t end_of_lead(const Contender& leader, const std::vector<Contender>& rivals, std::size_t first,
                        std::size_t last) {
  while (first < last) {
    const std::size_t middle = last - (last - first) / 2;
    if (std::ranges::any_of(rivals, [&](const Contender& rival) { return rival.beats(leader, middle); })) {
      last = middle - 1;
    } else {
      first = middle;
    }
  }
  return first;
}

void append_cheapest(std::vector<Range>& ranges, std::vector<Contender> contenders, std::size_t first,
                     std::size_t last) {
  while (true) {
    const Contender leader =
        std::ranges::min(contenders, [first](const Contender& a, const Contender& b) { return a.beats(b, first); });
    std::erase_if(contenders, [&](const Contender& one) { return one.cost.per_byte >= leader.cost.per_byte; });
    const std::size_t end = end_of_lead(leader, contenders, first, last);
    if (!ranges.empty() && ranges.back().route == leader.candidate->route) ranges.pop_back();
    ranges.push_back({end, leader.candidate->route});
    if (end == last) return;
    first = end + 1;
  }
}

}  // namespace

std::vector<Range> lower_envelope(std::span<const Candidate> candidates, std::size_t buffered_bytes,
                                  const Preference& preference) {
  std::vector<std::size_t> edges = preference.edges;
  edges.push_back(buffered_bytes);
  std::vector<Range> ranges;
  std::size_t first = 0;
  for (const std::size_t last : edges_of(candidates, std::move(edges))) {
    std::vector<Contender> open;
    for (const Candidate& candidate : candidates) {
      if (last <= candidate.max_bytes) open.push_back({&candidate, line_at(candidate.cost, last)});
    }
    if (open.empty()) break;
    if (preference.wants) keep_if_any(open, [&](const Candidate& one) { return preference.wants(one, last); });
    if (last <= buffered_bytes) {
      keep_if_any(open, [](const Candidate& one) { return !waits_for_receiver(one.route.protocol); });
    }
    append_cheapest(ranges, std::move(open), first, last);
    first = last + 1;
  }
  return ranges;
}

}  // namespace fairlead
