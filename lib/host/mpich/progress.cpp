// MPICH calls nobody while it waits, so a thread moves the engine. That uses the host too, which therefore has to run
// with MPI_THREAD_MULTIPLE whatever the program asks for.

#include "host/progress.h"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "base/words.h"
#include "host/job_settings.h"
#include "host/mpich/deputy.h"

namespace fairlead::host {
namespace {

Deputy* deputy = nullptr;  // It has no destructor, as a program may end without MPI_Finalize.
std::optional<int> programs_level;

int hosts_level() {
  int level = MPI_THREAD_SINGLE;
  api.Query_thread(&level);
  return level;
}

/// What MPI_Init would have asked for.
int default_level() {
  const char* name = std::getenv("MPIR_CVAR_DEFAULT_THREAD_LEVEL");
  const std::string wanted = squeeze(name != nullptr ? name : "");
  if (wanted == "mpi_thread_multiple") return MPI_THREAD_MULTIPLE;
  if (wanted == "mpi_thread_serialized") return MPI_THREAD_SERIALIZED;
  return wanted == "mpi_thread_funneled" ? MPI_THREAD_FUNNELED : MPI_THREAD_SINGLE;
}

}  // namespace

int start_host(int* argc, char*** argv, std::optional<int> required, int* provided) {
  // Then the host runs as it would alone, so that its times can be compared.
  if (is_disabled_here()) return required ? api.Init_thread(argc, argv, *required, provided) : api.Init(argc, argv);
  int level = MPI_THREAD_SINGLE;
  const int result = api.Init_thread(argc, argv, MPI_THREAD_MULTIPLE, &level);
  if (result != MPI_SUCCESS) return result;
  programs_level = std::min(level, required.value_or(default_level()));
  if (provided != nullptr) *provided = *programs_level;
  return result;
}

int thread_level() { return programs_level ? *programs_level : hosts_level(); }

bool can_move_in_host() { return hosts_level() == MPI_THREAD_MULTIPLE; }

void start_moving_in_host() { deputy = new Deputy(*runtime); }

void stop_moving_in_host() { delete std::exchange(deputy, nullptr); }

InHost::InHost() { deputy->note_departure(); }

InHost::~InHost() { deputy->note_return(); }

HostEnding::HostEnding() { deputy->suspend(); }

HostEnding::~HostEnding() {
  if (deputy != nullptr) deputy->resume();
}

}  // namespace fairlead::host
