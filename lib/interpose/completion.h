#pragma once

#include <optional>

#include "interpose/transfers.h"

// Completing Fairlead's requests. The lock is held.

namespace fairlead::interpose {

/// Reads a complete request. Returns whether it lost data.
inline bool read_outcome(const Request& request, MPI_Status* status) {
  if (request.kind == Request::Kind::kReceive) {
    set_status(status, request.receive);
    return request.receive.truncated();
  }
  if (const Receive* receive = request.kind == Request::Kind::kTask ? request.task->receive() : nullptr) {
    set_status(status, *receive);
    return receive->truncated();
  }
  host::set_status(status, MPI_ANY_SOURCE, MPI_ANY_TAG, 0,
                   request.kind == Request::Kind::kSend && request.send.cancelled);
  return request.kind == Request::Kind::kTask && request.task->truncated();
}

[[gnu::cold]] host::Failure failure_of(const Request& request);

/// Ends a complete request, or makes a persistent one inactive.
[[gnu::always_inline]] inline void retire(Request& request, MPI_Request& handle) {
  if (request.persistent) {
    request.active = false;
    return;
  }
  runtime->requests.release(request);
  handle = runtime->requests.null();
}

/// For calls that complete one request.
inline void complete(Request& request, MPI_Request& handle, MPI_Status* status) {
  if (!read_outcome(request, status)) return retire(request, handle);
  const host::Failure failure = failure_of(request);
  retire(request, handle);
  throw host::Failure(failure);
}

/// For calls that complete several, which raise an error only when all is in order.
class Completer {
 public:
  void complete(Request& request, MPI_Request& handle, MPI_Status* status) {
    const bool failed = read_outcome(request, status);
    if (!host::is_ignored(status)) status->MPI_ERROR = failed ? MPI_ERR_TRUNCATE : MPI_SUCCESS;
    if (failed && !first_failure_) first_failure_ = failure_of(request);
    retire(request, handle);
  }

  /// If the host failed too, it has called a handler already.
  int conclude(int host_result) {
    if (!first_failure_ || host_result != MPI_SUCCESS) return host_result;
    first_failure_->in_status = true;
    throw host::Failure(*first_failure_);
  }

 private:
  std::optional<host::Failure> first_failure_;
};

}  // namespace fairlead::interpose
