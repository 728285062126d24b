// Open MPI calls a hook whenever it waits.

#include "host/progress.h"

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

int start_host(int* argc, char*** argv, std::optional<int> required, int* provided) {
  return required ? api.Init_thread(argc, argv, *required, provided) : api.Init(argc, argv);
}

int thread_level() {
  int level = MPI_THREAD_SINGLE;
  api.Query_thread(&level);
  return level;
}

bool can_move_in_host() { return true; }

void start_moving_in_host() {
  const auto add = reinterpret_cast<Registrar>(find_symbol("opal_progress_register"));
  if (add == nullptr || add(move_engine) != 0) {
    fatal("this build of Open MPI has no progress hook, so one-sided calls could hang; set FAIRLEAD_DISABLE=1");
  }
}

void stop_moving_in_host() {
  if (const auto remove = reinterpret_cast<Registrar>(find_symbol("opal_progress_unregister"))) remove(move_engine);
}

}  // namespace fairlead::host
