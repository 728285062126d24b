#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "collective/placement.h"

namespace fairlead::collective {

/// A communicator's processes. Its duplicates share them.
class Members {
 public:
  /// World ranks 0 to `size` - 1.
  static std::shared_ptr<const Members> world(int size);
  /// There is at least one.
  static std::shared_ptr<const Members> of(std::vector<std::int32_t> world_ranks);

  int size() const { return size_; }
  int world_rank(int member) const { return world_ranks_.empty() ? member : world_ranks_[member]; }

  /// Worked out on first use. `node_of` is indexed by world rank, and is the same every time.
  const Placement& placement(const std::vector<std::int32_t>& node_of) const;

 private:
  Members(int size, std::vector<std::int32_t> world_ranks) : size_(size), world_ranks_(std::move(world_ranks)) {}

  int size_;
  std::vector<std::int32_t> world_ranks_;  ///< Empty if each member is its world rank.
  mutable std::optional<Placement> placement_;
};

using MembersRef = std::shared_ptr<const Members>;

}  // namespace fairlead::collective
