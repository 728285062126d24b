#pragma once

#include <cstdint>
#include <unordered_map>
#include <utility>
#include <vector>

namespace fairlead::collective {

/// Names a way of reducing members' contributions. Equal trees have the same name.
using Term = std::int32_t;

class Terms {
 public:
  static constexpr Term kGarbage = -1;

  /// A member's own contribution is its index.
  explicit Terms(int members) : members_(members) {}

  /// The exact sum of the first members' contributions.
  static Term exact(int contributors) { return contributors == 1 ? 0 : -1 - contributors; }

  Term join(Term left, Term right) {
    if (left < 0 || right < 0) return kGarbage;
    const std::uint64_t key = static_cast<std::uint64_t>(left) << 32 | static_cast<std::uint32_t>(right);
    if (key == latest_.first) return latest_.second;
    const auto [found, is_new] = names_.try_emplace(key, members_ + static_cast<Term>(joins_.size()));
    if (is_new) joins_.emplace_back(left, right);
    latest_ = *found;
    return found->second;
  }

  /// From left to right.
  void list_contributors(Term term, std::vector<int>& members) const {
    if (term < members_) return members.push_back(term);
    list_contributors(joins_[term - members_].first, members);
    list_contributors(joins_[term - members_].second, members);
  }

 private:
  int members_;
  std::vector<std::pair<Term, Term>> joins_;
  std::unordered_map<std::uint64_t, Term> names_;
  std::pair<std::uint64_t, Term> latest_{UINT64_MAX, kGarbage};
};

}  // namespace fairlead::collective
