#pragma once

#include "fairlead/transport.h"

namespace fairlead {

/// Carries a rank's messages to itself, so that the protocols need no special case for them.
const fairlead_transport& loopback_transport();

}  // namespace fairlead
