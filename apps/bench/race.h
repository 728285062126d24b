#pragma once

#include "bench/memory.h"
#include "bench/request.h"
#include "bench/results.h"
#include "bench/traffic.h"

namespace fairlead::bench {

/// Collective over the team. Times the test at each size, with the contenders taking turns. Throws Error on wrong data.
Table race(const Test& test, const Team& team, const Request& request, Memory& out, Memory& in);

}  // namespace fairlead::bench
