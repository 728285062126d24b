#pragma once

#include <cstddef>
#include <utility>
#include <vector>

#include "topology/blueprint.h"

// Which devices an entry of `links` joins. Everything here throws Mistake.
namespace fairlead::topology {

using Ends = std::vector<std::pair<Offset, Offset>>;

/// The devices that a path such as "gpu", "gpu3" or "pod[0-1].host.adapter" names, in order.
std::vector<Offset> select(const Value& path, const Part& part);

/// From the keys `from`, `to` and `pattern`.
Ends wire(const Value& link, const Part& part);

/// Deals the longer side out to the shorter, in runs of equal length.
Ends in_order(const std::vector<Offset>& from, const std::vector<Offset>& to, std::size_t line);

/// Where both sides are the same, each pair once.
Ends each_with_each(const std::vector<Offset>& from, const std::vector<Offset>& to, std::size_t line);

/// Refuses a count of links that is past the limit.
void check_links(std::size_t links, std::size_t line);

}  // namespace fairlead::topology
