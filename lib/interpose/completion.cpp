// Waits and tests of one request.

#include "interpose/completion.h"

namespace fairlead::interpose {
namespace {

void note_if_hosts(const MPI_Request* handle) {
  if (handle != nullptr && *handle != runtime->requests.null()) host::note_left_to_host(host::HostCause::kHostRequests);
}

bool has_ended(const Request& request, MPI_Status* status) {
  if (!request.active) {
    host::set_empty_status(status);
    return true;
  }
  if (!request.is_complete()) runtime->progress_for_poller();
  return request.is_complete();
}

}  // namespace

host::Failure failure_of(const Request& request) {
  if (request.kind == Request::Kind::kReceive) return truncation(request.receive, *request.communicator);
  if (const Receive* receive = request.task->receive()) return truncation(*receive, *request.communicator);
  return collective_truncation(*request.communicator);
}

int own::Wait(MPI_Request* handle, MPI_Status* status) {
  if (handle == nullptr || !Requests::is_ours(*handle)) {
    note_if_hosts(handle);
    return runtime->wait_for_host(handle, status);
  }
  const Guard guard;
  Request& request = live_request(*handle);
  if (!request.active) {
    host::set_empty_status(status);
    return MPI_SUCCESS;
  }
  runtime->wait_until([&] { return request.is_complete(); });
  complete(request, *handle, status);
  return MPI_SUCCESS;
}

int own::Test(MPI_Request* handle, int* flag, MPI_Status* status) {
  if (handle == nullptr || !Requests::is_ours(*handle)) {
    note_if_hosts(handle);
    move_engine();
    return relay.Test(handle, flag, status);
  }
  const Guard guard;
  require(flag, "flag");
  Request& request = live_request(*handle);
  *flag = has_ended(request, status);
  if (*flag != 0 && request.active) complete(request, *handle, status);
  return MPI_SUCCESS;
}

int own::Request_get_status(MPI_Request handle, int* flag, MPI_Status* status) {
  if (!Requests::is_ours(handle)) {
    move_engine();
    return relay.Request_get_status(handle, flag, status);
  }
  const Guard guard;
  require(flag, "flag");
  const Request& request = live_request(handle);
  *flag = has_ended(request, status);
  if (*flag != 0 && request.active) read_outcome(request, status);  // An error waits for the call that completes it.
  return MPI_SUCCESS;
}

}  // namespace fairlead::interpose
