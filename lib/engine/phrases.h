#pragma once

#include <string>

#include "engine/config.h"
#include "engine/envelope.h"
#include "engine/rails.h"

// How diagnostics speak of messages.
namespace fairlead {

/// As in "with tag 7 on MPI_COMM_WORLD".
std::string describe_envelope(const EngineConfig& config, const Envelope& envelope);

/// As in "shm (shm), read".
std::string describe_route(const Rails& rails, const Route& route);

}  // namespace fairlead
