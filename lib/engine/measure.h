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

/// One size of message, to be timed with care.
struct Study {
  std::size_t bytes = 0;   ///< A power of two, from 8.
  bool strided = false;    ///< Blocks of up to 64 bytes, with gaps as long.
  bool automatic = false;  ///< Also time the table's own choice, which comes last and has an empty name.
  int passes = 1;
};

/// The same traffic for one size: each route's median over passes that take the routes in turn. `partner` answers any
/// number of these, until `end_measuring`.
std::vector<Measurement> study_routes(Engine& engine, int partner, std::uint64_t context, const Study& study);
void end_measuring(Engine& engine, int partner, std::uint64_t context);

void answer_measuring(Engine& engine, int leader, std::uint64_t context);

}  // namespace fairlead
