#pragma once

#include <string>
#include <vector>

namespace fairlead {

/// The first 32 texts that `warn` was given. It takes no lock, so it answers while another thread is stopped.
std::vector<std::string> warnings_given();

}  // namespace fairlead
