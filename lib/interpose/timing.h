#pragma once

#include <vector>

#include "interpose/dispatch.h"
#include "select/observer.h"

namespace fairlead::interpose {

/// A table that times each call on its way to `inner`. A job with no report never goes through it.
Table timed(const Table& inner);

std::vector<CallTime> call_times();

}  // namespace fairlead::interpose
