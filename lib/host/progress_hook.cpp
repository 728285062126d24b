#include "host/progress_hook.h"

#include <mutex>

#include "base/error.h"
#include "host/runtime.h"

namespace fairlead::host {
namespace {

using Hook = int (*)();
using Registrar = int (*)(Hook);

// It never waits for the lock: the holder may be waiting for one of the host's that this thread holds.
int move_engine() noexcept {
  Runtime* const current = runtime;
  if (current == nullptr) return 0;
  const std::unique_lock guard(current->lock, std::try_to_lock);
  if (!guard || current->pipe.is_in_host()) return 0;
  // The host skips Fairlead's shutdown if an attribute destructor that was made in Fortran fails before it.
  int finalized = 0;
  api.Finalized(&finalized);
  return finalized == 0 && current->progress() ? 1 : 0;
}

}  // namespace

void install_progress_hook() {
  const auto add = reinterpret_cast<Registrar>(find_symbol("opal_progress_register"));
  if (add == nullptr || add(move_engine) != 0) {
    fatal("this build of Open MPI has no progress hook, so one-sided calls could hang; set FAIRLEAD_DISABLE=1");
  }
}

void remove_progress_hook() {
  if (const auto remove = reinterpret_cast<Registrar>(find_symbol("opal_progress_unregister"))) remove(move_engine);
}

}  // namespace fairlead::host
