#pragma once

#include <string>

namespace fairlead::ucx {

/// Empty, unless the process holds another release of UCX than this was built for, as when the host brings its own.
/// UCT's structures change between releases while the library's name stays, so using it would crash.
std::string mismatch_of_releases();

}  // namespace fairlead::ucx
