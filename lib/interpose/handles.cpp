// What a program does with a handle, other than start or complete it.

#include <utility>

#include "interpose/transfers.h"

namespace fairlead::interpose {
namespace {

Request& send_or_receive(MPI_Request handle, const char* deed) {
  Request& request = live_request(handle);
  if (request.kind == Request::Kind::kTask && request.task->is_collective()) {
    throw host::Failure{request.communicator->errors, MPI_ERR_REQUEST,
                        concat("a collective's request cannot be ", deed)};
  }
  return request;
}

}  // namespace

int own::Cancel(MPI_Request* handle) {
  if (handle == nullptr || !Requests::is_ours(*handle)) return api.Cancel(handle);
  const Guard guard;
  Request& request = send_or_receive(*handle, "cancelled");
  // An exchange is left to complete, as half of one cannot be undone.
  if (!request.active || request.kind == Request::Kind::kTask || request.is_complete()) return MPI_SUCCESS;
  if (request.kind == Request::Kind::kSend) {
    runtime->engine.cancel(request.send);
    // The answer to a send to self needs no other rank, and programs expect it at their first look.
    const bool to_self = request.send.peer == runtime->engine.config().rank;
    while (to_self && !request.send.done && runtime->progress()) {
    }
  } else {
    runtime->engine.cancel(request.receive);
  }
  return MPI_SUCCESS;
}

int own::Request_free(MPI_Request* handle) {
  if (handle == nullptr || !Requests::is_ours(*handle)) return relay.Request_free(handle);
  const Guard guard;
  runtime->requests.abandon(send_or_receive(*handle, "freed"));
  *handle = runtime->requests.null();
  return MPI_SUCCESS;
}

int own::Op_free(MPI_Op* op) {
  if (const Guard guard; op != nullptr && runtime->held_operations.is_held(*op)) {
    runtime->held_operations.free_later(std::exchange(*op, MPI_OP_NULL));
    return MPI_SUCCESS;
  }
  return api.Op_free(op);
}

}  // namespace fairlead::interpose
