#pragma once

#include <memory>

#include "collective/shape.h"
#include "host/api.h"

namespace fairlead::host {

/// This rank's edges in the communicator's topology, in the standard's order. Null if it has no topology.
std::shared_ptr<const collective::Neighbors> neighbors_in(MPI_Comm comm);

}  // namespace fairlead::host
