#pragma once

#include <string>
#include <vector>

#include "select/observer.h"

namespace fairlead::report {

/// One rank's part of the report.
std::string summarize(const RankRecord& record);

/// The JSON of docs/report.md, from each rank's summary. Ranks whose summary is unreadable are listed as missing.
std::string compose(const Settings& settings, const JobRecord& job, const std::vector<std::string>& summaries);

}  // namespace fairlead::report
