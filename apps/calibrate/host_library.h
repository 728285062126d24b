#pragma once

namespace fairlead::host {

/// Loads an MPI of this program's ABI: the launcher's own if it lies beside that, or else the one that a program would
/// get. Throws Error if there is none.
void load_host_library();

}  // namespace fairlead::host
