#pragma once

namespace fairlead::ucx {

/// Throws if the process holds another release of UCX than this was built for, as when the host brings its own.
/// UCT's structures change between releases while the library's name stays, so using it would crash.
void require_matching_release();

}  // namespace fairlead::ucx
