#pragma once

#include <cstdint>
#include <vector>

#include "base/clock.h"
#include "engine/engine.h"

namespace fairlead {

/// Times ping-pongs and exchanges over every route to `partner`, which calls `answer_measuring` meanwhile. Both block,
/// and use a `context` that nothing else does. The result is empty if too little fitted in `budget`, or if the two
/// ranks seem to be taking turns on one core.
std::vector<Measurement> measure_routes(Engine& engine, int partner, std::uint64_t context, Seconds budget);

void answer_measuring(Engine& engine, int leader, std::uint64_t context);

}  // namespace fairlead
