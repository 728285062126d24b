#pragma once

#include <string>
#include <vector>

#include "report/output.h"
#include "select/observer.h"

namespace fairlead::trace {

/// One rank's timeline, in bytes that only `write_events` reads.
std::string pack(const RankRecord& record);

/// Writes the ranks' timelines in the JSON trace event format: a process for each rank, and a slice for each call.
void write_events(const JobRecord& job, const std::vector<std::string>& timelines, const report::TextSink& write);

}  // namespace fairlead::trace
