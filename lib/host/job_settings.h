#pragma once

#include "base/installation.h"
#include "base/settings.h"
#include "host/circle.h"
#include "transport/loader.h"

namespace fairlead::host {

/// The ranks of a job, and the settings that they have agreed on.
struct JobSettings {
  /// Collective over MPI_COMM_WORLD. A rank without the library, or a bad value, ends the job.
  static JobSettings agree();

  Circle world;
  RawSettings raw;
  Settings settings;
  Loader loader;
};

/// Whether this rank's own settings say FAIRLEAD_DISABLE=1. It needs no MPI, and leaves bad settings to `agree`.
bool is_disabled_here();

}  // namespace fairlead::host
