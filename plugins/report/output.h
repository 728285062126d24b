#pragma once

#include <string>
#include <string_view>

namespace fairlead::report {

/// `pattern` with the job's id for each %j, and % for each %%.
std::string expand_path(std::string_view pattern, std::string_view job_id);

/// Replaces a file with all of `text`, or leaves it as it was. A device, pipe or open descriptor is written in place.
/// Throws Error with the cause, and raises no signal.
void write_whole(const std::string& path, std::string_view text);

}  // namespace fairlead::report
