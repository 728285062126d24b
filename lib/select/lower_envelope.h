#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <vector>

#include "select/selector.h"

namespace fairlead {

/// Narrows the choice, at those sizes where some open candidate is wanted.
struct Preference {
  std::function<bool(const Candidate& candidate, std::size_t bytes)> wants;
  std::vector<std::size_t> edges;  ///< The sizes just after which an answer of `wants` may change.
};

/// The cheapest route for each size, in as few ranges as that takes; the earlier candidate wins a tie. Up to
/// `buffered_bytes`, a route that waits for the receiver is taken only if `preference` leaves no other.
/// The ranges end where no candidate takes larger sizes.
std::vector<Range> lower_envelope(std::span<const Candidate> candidates, std::size_t buffered_bytes,
                                  const Preference& preference = {});

}  // namespace fairlead
