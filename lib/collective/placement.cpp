#include "collective/placement.h"

#include <algorithm>
#include <bit>
#include <numeric>
#include <unordered_map>
#include <utility>

namespace fairlead::collective {

namespace {

int index_at(const std::vector<int>& starts, int position) {
  return static_cast<int>(std::ranges::upper_bound(starts, position) - starts.begin()) - 1;
}

int left_share(int parts) { return static_cast<int>(std::bit_floor(static_cast<unsigned>(parts - 1))); }

/// Groups members, which are in rank order, by id. Appends where each group starts, counting from `first`.
void group(std::span<int> members, const std::vector<std::int32_t>& ids, int first, std::vector<int>& starts) {
  std::unordered_map<std::int32_t, std::size_t> index_of;
  std::vector<std::vector<int>> groups;
  for (const int member : members) {
    const auto [found, is_new] = index_of.try_emplace(ids[member], groups.size());
    if (is_new) groups.emplace_back();
    groups[found->second].push_back(member);
  }
  int placed = 0;
  for (const std::vector<int>& domain : groups) {
    starts.push_back(first + placed);
    std::ranges::copy(domain, members.begin() + placed);
    placed += static_cast<int>(domain.size());
  }
}

}  // namespace

Placement::Placement(std::span<const std::vector<std::int32_t>> domain_ids)
    : size_(static_cast<int>(domain_ids.front().size())) {
  std::vector<int> line(size_);
  std::iota(line.begin(), line.end(), 0);
  std::vector<int> outer = {0, size_};
  for (const std::vector<std::int32_t>& ids : domain_ids) {
    std::vector<int> starts;
    for (std::size_t i = 0; i + 1 < outer.size(); ++i) {
      group(std::span(line).subspan(outer[i], outer[i + 1] - outer[i]), ids, outer[i], starts);
    }
    starts.push_back(size_);
    if (starts != outer) starts_.push_back(starts);
    outer = std::move(starts);
  }
  if (!std::ranges::is_sorted(line)) members_ = std::move(line);
  measure_domains();
}

void Placement::measure_domains() {
  smallest_domain_ = size_;
  for (int i = 0; i < domains(); ++i) {
    largest_domain_ = std::max(largest_domain_, domain(i).size());
    smallest_domain_ = std::min(smallest_domain_, domain(i).size());
  }
}

int Placement::position_of(int member) const {
  return members_.empty() ? member : static_cast<int>(std::ranges::find(members_, member) - members_.begin());
}

int Placement::split(Span span) const {
  for (const std::vector<int>& starts : starts_) {
    const int first = index_at(starts, span.begin);
    const int parts = index_at(starts, span.end - 1) - first + 1;
    if (parts > 1) return starts[first + left_share(parts)];
  }
  return span.begin + left_share(span.size());
}

std::vector<Fork> Placement::forks(int position) const {
  std::vector<Fork> forks;
  for (Span span = all(); span.size() > 1; span = forks.back().mine) {
    const Span left{span.begin, split(span)};
    const Span right{left.end, span.end};
    forks.push_back(left.contains(position) ? Fork{left, right} : Fork{right, left});
  }
  std::ranges::reverse(forks);
  return forks;
}

Span Placement::domain(int index) const {
  return starts_.empty() ? all() : Span{starts_.front()[index], starts_.front()[index + 1]};
}

int Placement::domain_at(int position) const { return starts_.empty() ? 0 : index_at(starts_.front(), position); }

Placement Placement::home_of(int local) const {
  const Span span = domain(domain_at(position_of(local)));
  Placement inner(span.size());
  for (int position = span.begin; position < span.end; ++position) inner.members_.push_back(member(position));
  for (std::size_t level = 1; level < starts_.size(); ++level) {
    const std::vector<int>& starts = starts_[level];
    std::vector<int>& shifted = inner.starts_.emplace_back();
    for (int i = index_at(starts, span.begin); starts[i] < span.end; ++i) shifted.push_back(starts[i] - span.begin);
    shifted.push_back(span.size());
  }
  inner.measure_domains();
  return inner;
}

Placement Placement::leaders(int chief) const {
  Placement leaders(domains());
  for (int i = 0; i < domains(); ++i) leaders.members_.push_back(member(domain(i).begin));
  leaders.members_[domain_at(position_of(chief))] = chief;
  return leaders;
}

}  // namespace fairlead::collective
