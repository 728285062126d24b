// Calls that make and start requests.

#include "interpose/arguments.h"
#include "interpose/transfers.h"

namespace fairlead::interpose {
namespace {

template <SendMode kMode, auto kInHost>
int isend(const void* data, Count count, MPI_Datatype type, int destination, int tag, MPI_Comm comm,
          MPI_Request* handle) {
  if (const Guard guard; Communicator* on = runtime->communicators.owned(comm)) {
    const Buffer buffer = buffer_of(data, count, type, comm);
    const Envelope envelope = envelope_to(*on, destination, tag);
    require(handle, "request", comm, MPI_ERR_REQUEST);
    if (send_at_once(*on, destination, kMode, envelope, buffer)) {
      *handle = runtime->requests.sent();
      return MPI_SUCCESS;
    }
    Request& request = send_request(*on, envelope, buffer);
    start_send(request.send, *on, destination, kMode);
    *handle = runtime->requests.handle_of(request);
    return MPI_SUCCESS;
  }
  return kInHost(data, count, type, destination, tag, comm, handle);
}

MPI_Request make_persistent(Request& request, int partner) {
  request.persistent = true;
  request.active = false;
  request.partner = partner;
  return runtime->requests.handle_of(request);
}

template <SendMode kMode, auto kInHost>
int send_init(const void* data, Count count, MPI_Datatype type, int destination, int tag, MPI_Comm comm,
              MPI_Request* handle) {
  if (const Guard guard; Communicator* on = runtime->communicators.owned(comm)) {
    const Buffer buffer = buffer_of(data, count, type, comm);
    const Envelope envelope = envelope_to(*on, destination, tag);
    require(handle, "request", comm, MPI_ERR_REQUEST);
    Request& request = send_request(*on, envelope, buffer);
    request.mode = kMode;
    *handle = make_persistent(request, destination);
    return MPI_SUCCESS;
  }
  return kInHost(data, count, type, destination, tag, comm, handle);
}

[[gnu::always_inline]] inline Request& receive_request(Communicator& on, void* data, Count count, MPI_Datatype type,
                                                       int source, int tag, const MPI_Request* handle) {
  const Buffer buffer = buffer_of(data, count, type, on.errors.comm);
  const Envelope pattern = pattern_from(on, source, tag);
  require(handle, "request", on.errors.comm, MPI_ERR_REQUEST);
  return interpose::receive_request(on, pattern, buffer);
}

void start(Request& request) {
  if (!request.persistent || request.active) {
    throw host::Failure{request.communicator ? request.communicator->errors : host::ErrorTarget{}, MPI_ERR_REQUEST,
                        request.persistent ? "the request is already active" : "the request is not persistent"};
  }
  if (request.kind == Request::Kind::kReceive) {
    start_receive(request.receive, request.partner);
  } else {
    send_or_start(request.send, *request.communicator, request.partner, request.mode);
  }
  request.active = true;
}

}  // namespace

// NOLINTBEGIN(bugprone-macro-parentheses)
#define SEND_FUNCTION(name, form, mode)                                                                    \
  int own::name(const void* data, Count count, MPI_Datatype type, int destination, int tag, MPI_Comm comm, \
                MPI_Request* handle) {                                                                     \
    return form<SendMode::mode, COUNTED_RELAY(name)>(data, count, type, destination, tag, comm, handle);   \
  }
// NOLINTEND(bugprone-macro-parentheses)

SEND_FUNCTION(Isend, isend, kStandard)
SEND_FUNCTION(Irsend, isend, kStandard)
SEND_FUNCTION(Issend, isend, kSynchronous)
SEND_FUNCTION(Ibsend, isend, kBuffered)
SEND_FUNCTION(Send_init, send_init, kStandard)
SEND_FUNCTION(Rsend_init, send_init, kStandard)
SEND_FUNCTION(Ssend_init, send_init, kSynchronous)
SEND_FUNCTION(Bsend_init, send_init, kBuffered)

int own::Irecv(void* data, Count count, MPI_Datatype type, int source, int tag, MPI_Comm comm, MPI_Request* handle) {
  if (const Guard guard; Communicator* on = runtime->communicators.owned(comm)) {
    Request& request = receive_request(*on, data, count, type, source, tag, handle);
    start_receive(request.receive, source);
    *handle = runtime->requests.handle_of(request);
    return MPI_SUCCESS;
  }
  return COUNTED_RELAY(Irecv)(data, count, type, source, tag, comm, handle);
}

int own::Recv_init(void* data, Count count, MPI_Datatype type, int source, int tag, MPI_Comm comm,
                   MPI_Request* handle) {
  if (const Guard guard; Communicator* on = runtime->communicators.owned(comm)) {
    *handle = make_persistent(receive_request(*on, data, count, type, source, tag, handle), source);
    return MPI_SUCCESS;
  }
  return COUNTED_RELAY(Recv_init)(data, count, type, source, tag, comm, handle);
}

int own::Start(MPI_Request* handle) {
  if (handle == nullptr || !Requests::is_ours(*handle)) return relay.Start(handle);
  const Guard guard;
  start(live_request(*handle));
  return MPI_SUCCESS;
}

int own::Startall(int count, MPI_Request* handles) {
  if (count < 0 || handles == nullptr) return api.Startall(count, handles);
  for (int i = 0; i < count; ++i) {
    if (const int result = Start(&handles[i]); result != MPI_SUCCESS) return result;
  }
  return MPI_SUCCESS;
}

int own::Parrived(MPI_Request handle, int partition, int* flag) {
  if (Requests::is_ours(handle)) fail({}, MPI_ERR_REQUEST, "the request is not a partitioned one");
  move_engine();
  return api.Parrived(handle, partition, flag);
}

}  // namespace fairlead::interpose
