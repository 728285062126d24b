// For lib/host and lib/interpose.
#include "collective/collectives.h"
#include "engine/engine.h"
#include "standard.h"
