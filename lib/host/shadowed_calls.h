#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <span>
#include <utility>
#include <vector>

#include "base/lock.h"
#include "host/api.h"
#include "host/shadow.h"

namespace fairlead::host {

/// The host's requests and split collectives that work on shadows. It takes the lock itself, and never asks the host
/// about a request while it holds that.
class ShadowedCalls {
 public:
  using Completed = std::function<bool(int place)>;
  explicit ShadowedCalls(Lock& lock) : lock_(lock) {}
  ShadowedCalls(const ShadowedCalls&) = delete;
  ShadowedCalls& operator=(const ShadowedCalls&) = delete;
  ~ShadowedCalls();

  enum class Kind : std::uint8_t {
    kPlain,
    kPersistent,
    kOnFile,  ///< Open MPI converts what it has read only when the request is freed.
  };

  /// The request has just been started, unless it is persistent.
  void add(MPI_Request request, Shadows shadows, Kind kind);
  void add(MPI_File file, Shadows shadows);

  /// Comes before the host's MPI_Start.
  void start(MPI_Request request);
  /// In place of the host's MPI_Request_free. Throws Failure.
  int free(MPI_Request* request);
  /// Follows the end of a split collective.
  void end(MPI_File file);

  /// Runs one of the host's tests of these requests, and writes back for those that have ended.
  /// Unless that fails, `completed` then tells by its place whether the call completed a request. Asking the host would
  /// make MPICH 5.0 forget the status of a persistent receive.
  template <typename Test>
  int test(std::span<MPI_Request> requests, const Test& in_host, const Completed& completed = none) {
    Taken taken = take(requests);
    const int result = in_host();
    settle(requests, taken, result == MPI_SUCCESS ? &completed : nullptr);
    return result;
  }
  /// Comes after the host has said that the request is complete, without freeing it.
  void note_end(MPI_Request request);

 private:
  struct Call {
    Shadows shadows;
    bool active;
    Kind kind = Kind::kPlain;
  };
  using Calls = std::map<AnyHandle, Call>;
  /// With their places in an array of requests.
  using Taken = std::vector<std::pair<std::size_t, Calls::node_type>>;

  static bool none(int /*place*/) { return false; }
  /// While the host may free a request, its handle must be free for another thread's call.
  Taken take(std::span<MPI_Request> requests);
  void settle(std::span<MPI_Request> requests, Taken& taken, const Completed* completed);
  bool is_under_way(MPI_Request request);
  void release_ended_orphans();

  Lock& lock_;
  Calls calls_;
  std::vector<std::pair<MPI_Request, Shadows>> orphans_;  ///< Sends whose requests the program has freed.
};

}  // namespace fairlead::host
