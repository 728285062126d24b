#pragma once

#include "base/settings.h"
#include "host/circle.h"
#include "select/profile.h"

namespace fairlead::host {

/// Collective. The profile of this rank's node, or an empty one. It has off-node costs only if it fits every node.
/// Rank 0 alone reads profiles, and only if there are any does one rank of each node look at its hardware.
Profile share_profile(const Settings& settings, const Circle& world, const Circle& node);

}  // namespace fairlead::host
