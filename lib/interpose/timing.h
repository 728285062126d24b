#pragma once

#include <string>

#include "interpose/dispatch.h"

namespace fairlead::host {
class Observers;
}

namespace fairlead::interpose {

/// A table that times each call on its way to `inner`, for `observers`. Other jobs never go through it.
Table observed(const Table& inner, host::Observers& observers);

/// Has this rank write what it knows, if the job is observed.
void report_early_end(const std::string& ended_by);

/// Call it before the observers go.
void stop_observing();

}  // namespace fairlead::interpose
