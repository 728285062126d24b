#pragma once

#include <algorithm>
#include <array>
#include <boost/smart_ptr/intrusive_ptr.hpp>
#include <boost/smart_ptr/intrusive_ref_counter.hpp>
#include <cstddef>
#include <span>
#include <vector>

#include "collective/schedule.h"
#include "collective/shape.h"

namespace fairlead::collective {

/// A schedule that is ready to run: its peers are world ranks.
struct Plan : boost::intrusive_ref_counter<Plan, boost::thread_unsafe_counter> {
  Algorithm algorithm{};
  Schedule schedule;
};
using PlanRef = boost::intrusive_ptr<const Plan>;

/// A team's latest plans. The oldest go first; the newest stays, however long it is.
class PlanCache {
 public:
  static constexpr std::size_t kMostPlans = 64;
  static constexpr std::size_t kMostBytes = std::size_t{1} << 20;

  const Plan* find(const Shape& shape, std::span<const std::size_t> sizes) {
    const auto fits = [&](const Entry& entry) {
      return entry.shape == shape && std::ranges::equal(entry.sizes, sizes);
    };
    std::uint8_t& last = last_[static_cast<std::size_t>(shape.collective)];
    if (last < entries_.size() && fits(entries_[last])) return entries_[last].plan.get();
    const auto found = std::find_if(entries_.rbegin(), entries_.rend(), fits);
    if (found == entries_.rend()) return nullptr;
    last = static_cast<std::uint8_t>(entries_.rend() - found - 1);
    return found->plan.get();
  }

  const Plan& add(const Shape& shape, std::span<const std::size_t> sizes, PlanRef plan);

  std::size_t size() const { return entries_.size(); }

 private:
  struct Entry {
    Shape shape;
    std::vector<std::size_t> sizes;
    PlanRef plan;

    std::size_t bytes() const {
      return sizes.size() * sizeof(std::size_t) + plan->schedule.steps.capacity() * sizeof(Step);
    }
  };

  std::vector<Entry> entries_;
  std::size_t bytes_ = 0;
  std::array<std::uint8_t, kCollectiveCount> last_{};  ///< Where to look first.
};

}  // namespace fairlead::collective
