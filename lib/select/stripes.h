#pragma once

#include <optional>
#include <span>
#include <vector>

#include "select/pricing.h"

namespace fairlead {

/// The best of `candidates`, which are the offers' own, on each wire that is worth using. The fastest comes first.
std::vector<const Candidate*> stripe_members(std::span<const Offer> offers, std::span<const Candidate> candidates);

/// The route that spreads a message over those, if there are two.
std::optional<Candidate> price_stripe(std::span<const Offer> offers, std::span<const Candidate> candidates);

/// The pace of a route once a message is large.
Seconds time_per_byte(const CostCurve& cost);

}  // namespace fairlead
