#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "base/backoff.h"
#include "base/lock.h"
#include "base/settings.h"
#include "collective/collectives.h"
#include "engine/engine.h"
#include "host/buffered_sends.h"
#include "host/circle.h"
#include "host/communicators.h"
#include "host/datatypes.h"
#include "host/held_handles.h"
#include "host/host_pipe.h"
#include "host/requests.h"
#include "host/scalars.h"
#include "host/shadowed_calls.h"
#include "select/records.h"

namespace fairlead::host {

/// Everything that a rank's MPI calls work on. All of it is behind `lock`.
struct Runtime {
  /// `config` lacks only its pipe.
  Runtime(const Circle& world, EngineConfig config, Sums sums);

  bool progress(bool thorough = false) { return !pipe.is_in_host() && engine.progress(thorough); }

  /// Moves both libraries until `done`. The lock is held, but other threads get their turns.
  template <typename Done>
  [[gnu::always_inline]] void wait_until(const Done& done) {
    Backoff backoff;
    for (bool rested = false; !done();) {
      const bool moved = progress(rested);
      if (moved && done()) return;
      rested = rest(backoff, moved);
    }
  }

  /// The same without the lock, which `test` must not hold when it asks the host about the program's requests. It
  /// returns an error code, and sets its argument once the wait is over.
  template <typename Test>
  int poll_until(const Test& test) {
    Backoff backoff;
    bool rested = false;
    for (int done = 0;;) {
      if (const int result = test(&done); result != MPI_SUCCESS || done != 0) return result;
      const std::lock_guard guard(lock);
      rested = rest(backoff, progress(rested));
    }
  }
  int wait_for_host(MPI_Request* request, MPI_Status* status) {
    return poll_until([&](int* done) { return relay.Test(request, done, status); });
  }

  /// For a test or probe that has found nothing: the program is probably waiting, in a loop of its own.
  /// Returns whether it is worth looking again.
  bool progress_for_poller() {
    if (progress(Backoff::is_crowded() && is_hosts_turn())) return true;
    if (Backoff::is_crowded() || lock.is_wanted()) give_way();
    return false;
  }

  /// Returns once every member of the team has come, so none needs this rank's engine to get here any more.
  void fence(collective::Team& team);

  /// Between memories of any kind. The two have the same size.
  void copy(const Buffer& from, const Buffer& to);
  /// The payload, packed, in host memory.
  std::unique_ptr<std::byte[]> copy_of(const Buffer& buffer);

  /// Whether the host takes this predefined operation on this datatype.
  bool host_reduces(MPI_Op op, MPI_Datatype type) const;

  /// The buffer that MPI_Bsend uses on this communicator.
  BufferedSends& buffered_for(const Communicator& on) {
    const auto own = communicators_buffered.find(on.id);
    return own != communicators_buffered.end() ? own->second : buffered;
  }

  std::vector<CollectiveCalls> collective_calls() const;

  /// A solver repeats one reduction, of a predefined operation and type.
  struct LastReduction {
    MPI_Op op{};
    MPI_Datatype type{};
    collective::Reduction reduction;
  };

  Lock lock;
  Sums sums;
  int tag_limit = 0;
  HostPipe pipe;
  Engine engine;
  collective::Collectives collectives;
  Communicators communicators;
  Datatypes datatypes;
  Scalars scalars;
  LastReduction last_reduction;
  HeldOperations held_operations;
  HeldDatatypes held_datatypes;
  Requests requests;
  BufferedSends buffered;
  /// By id, for those that have a buffer of their own.
  std::map<std::uint64_t, BufferedSends> communicators_buffered;
  ShadowedCalls shadowed{lock};

 private:
  /// Returns whether the next poll is to be thorough.
  [[gnu::always_inline]] bool rest(Backoff& backoff, bool moved) {
    if (moved) backoff.reset();
    if (!lock.is_wanted() && (moved || backoff.spin())) return false;
    give_way();
    return is_hosts_turn();
  }

  /// A rank that yields polls seldom, so it must be thorough more often. But not always: the host yields too.
  bool is_hosts_turn() { return ++rests_ % 16 == 0; }

  void give_way() {
    lock.unlock();
    sched_yield();
    lock.lock();
  }

  unsigned rests_ = 0;
  Circle alone_;
};

/// Set between MPI_Init and MPI_Finalize, unless Fairlead is disabled.
inline constinit Runtime* runtime = nullptr;

/// A session has a thread level of its own, so from the first on, any thread may call.
inline constinit bool has_sessions = false;

}  // namespace fairlead::host
