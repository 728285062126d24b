#pragma once

#include <optional>

// Keeping Fairlead's transfers moving while a rank blocks in the host, in the calls that no fence can precede.
// Each ABI has its own way, in its folder.

namespace fairlead::host {

/// MPI_Init_thread, or MPI_Init if no level is `required`.
int start_host(int* argc, char*** argv, std::optional<int> required = {}, int* provided = nullptr);

/// The level that the program has been given, which may be less than the host's.
int thread_level();

/// Whether the host was started so that Fairlead can move while it blocks.
bool can_move_in_host();

/// They need the runtime.
void start_moving_in_host();
void stop_moving_in_host();

/// Lives during a call of the host's that may wait for another rank. The lock is not held when it begins or ends.
class [[maybe_unused]] InHost {
#ifdef FAIRLEAD_HOST_MPICH
 public:
  InHost();
  InHost(const InHost&) = delete;
  InHost& operator=(const InHost&) = delete;
  ~InHost();
#endif
};

#ifdef FAIRLEAD_HOST_MPICH
/// Lives during a call that may shut the host down. MPICH turns its locks off first, and then runs the program's
/// attribute destructors, so no other thread may call it.
class HostEnding {
 public:
  HostEnding();
  HostEnding(const HostEnding&) = delete;
  HostEnding& operator=(const HostEnding&) = delete;
  ~HostEnding();
};
#endif

}  // namespace fairlead::host
