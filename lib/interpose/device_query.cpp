// Programs ask this before they pass device pointers, and some of them before MPI_Init.

#include <dlfcn.h>

#include <algorithm>
#include <exception>

#include "base/installation.h"
#include "base/settings.h"
#include "host/relay.h"
#include "host/runtime.h"
#include "transport/loader.h"

namespace fairlead::interpose {
namespace {

/// What MPI_Init will find, going by this rank's own settings.
bool expects_device_memory() {
  const Installation installation = Installation::find();
  const RawSettings raw = RawSettings::read(installation);
  const Loader loader(raw.parse_local().plugin_path, installation);
  if (raw.parse(loader.names(FAIRLEAD_PLUGIN_TRANSPORT)).disable) return false;
  for (const std::string& name : loader.names(FAIRLEAD_PLUGIN_MEMORY)) {
    const Loaded<fairlead_memory> loaded = loader.load_memory(name);
    if (!loaded.table) continue;
    fairlead_reason why{};
    fairlead_memory_state* state = loaded.table->open(&why);
    if (state != nullptr) loaded.table->close(state);
    return state != nullptr;
  }
  return false;
}

bool takes_device_memory() {
  if (host::runtime != nullptr) return host::runtime->engine.copier().knows_gpus();
  if (host::find_mismatch()) {
    void* fitting = host::find_fitting_library();
    return fitting != nullptr && reinterpret_cast<int (*)()>(dlsym(fitting, "MPIX_Query_cuda_support"))() != 0;
  }
  int started = 0;
  host::api.Initialized(&started);
  try {
    return started == 0 && expects_device_memory();
  } catch (const std::exception&) {
    return false;  // MPI_Init will say what is wrong with the settings.
  }
}

}  // namespace
}  // namespace fairlead::interpose

extern "C" [[gnu::visibility("default")]] int MPIX_Query_cuda_support() {
  using namespace fairlead;
  if (host::runtime == nullptr && !host::is_loaded()) return 0;
  host::bind();
  return interpose::takes_device_memory() || host::host_takes_device_memory() ? 1 : 0;
}
