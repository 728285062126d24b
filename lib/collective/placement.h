#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace fairlead::collective {

/// The positions from `begin` up to `end`.
struct Span {
  int begin = 0;
  int end = 0;

  int size() const { return end - begin; }
  bool contains(int position) const { return begin <= position && position < end; }
};

/// A fork of a placement's tree, seen from a position under it.
struct Fork {
  Span mine;
  Span theirs;

  bool is_left() const { return mine.begin < theirs.begin; }
  Span both() const { return is_left() ? Span{mine.begin, theirs.end} : Span{theirs.begin, mine.end}; }
};

/// Members in nested domains, such as nodes and their sockets. They are lined up domain by domain: the members of a
/// domain by rank, and domains by their lowest member. A member's place in that line is its *position*.
///
/// Over the line stands one binary tree, which joins everything inside a domain before it joins domains. Algorithms
/// that follow it are hierarchical, and the order of a `fixed` sum is this tree's.
class Placement {
 public:
  /// All in one domain.
  explicit Placement(int size) : size_(size) {}
  /// For each level, the outermost first, every member's domain id. There is at least one level.
  explicit Placement(std::span<const std::vector<std::int32_t>> domain_ids);

  int size() const { return size_; }
  Span all() const { return {0, size_}; }
  int member(int position) const { return members_.empty() ? position : members_[position]; }
  int position_of(int member) const;
  bool is_in_rank_order() const { return members_.empty(); }

  /// Where the tree divides one of its spans: after the largest power of two of its parts that leaves some over.
  int split(Span span) const;
  /// From the position's leaf up to the root.
  std::vector<Fork> forks(int position) const;

  // These speak of the outermost domains.
  int domains() const { return starts_.empty() ? 1 : static_cast<int>(starts_.front().size()) - 1; }
  int largest_domain() const { return starts_.empty() ? size_ : largest_domain_; }
  int smallest_domain() const { return starts_.empty() ? size_ : smallest_domain_; }
  Span domain(int index) const;
  int domain_at(int position) const;
  /// The members of this one's domain, in the domains nested in it.
  Placement home_of(int local) const;
  /// The first member of each domain, except that `chief` stands for its own.
  Placement leaders(int chief) const;

 private:
  void measure_domains();

  int size_;
  int largest_domain_ = 0;
  int smallest_domain_ = 0;
  std::vector<int> members_;              ///< By position; empty if each member is its position.
  std::vector<std::vector<int>> starts_;  ///< For each level, where each domain begins, and then the size.
};

}  // namespace fairlead::collective
