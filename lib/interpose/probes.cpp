// Probes, and the receives that follow matched ones.

#include "interpose/arguments.h"
#include "interpose/transfers.h"

namespace fairlead::interpose {
namespace {

enum class Patience { kOnce, kUntilFound };

/// Open MPI's probes would end the job, whatever the error handler.
void refuse_null(MPI_Comm comm) {
  if (comm == MPI_COMM_NULL) fail({}, MPI_ERR_COMM, "the communicator is MPI_COMM_NULL");
}

/// With a `message`, the probe is a matched one.
bool probe(Communicator& on, int source, int tag, Patience patience, MPI_Message* message, MPI_Status* status) {
  const Envelope pattern = pattern_from(on, source, tag);
  if (source == MPI_PROC_NULL) {
    host::set_no_process_status(status);
    if (message != nullptr) *message = MPI_MESSAGE_NO_PROC;
    return true;
  }
  const host::CommunicatorRef communicator = &on;
  Engine& engine = runtime->engine;
  if (patience == Patience::kUntilFound) runtime->wait_until([&] { return engine.probe(pattern) != nullptr; });
  if (engine.probe(pattern) == nullptr) runtime->progress_for_poller();
  const Arrival* arrival = engine.probe(pattern);
  if (arrival == nullptr) return false;
  host::set_status(status, arrival->envelope.source, arrival->envelope.tag, arrival->bytes);
  if (message != nullptr) {
    Request& request = runtime->requests.take(Request::Kind::kMessage, on);
    request.message = engine.claim(pattern);
    *message = runtime->requests.handle_of<MPI_Message>(request);
  }
  return true;
}

/// The message's request becomes that of its receive.
Request& receive_message(void* data, Count count, MPI_Datatype type, MPI_Message* message) {
  Request& request = runtime->requests.behind(*message);
  if (request.kind != Request::Kind::kMessage) fail({}, MPI_ERR_REQUEST, "the message has already been received");
  try {
    request.receive.buffer = buffer_of(data, count, type, {});
  } catch (host::Failure& failure) {
    failure.target = request.communicator->errors;
    throw;
  }
  request.kind = Request::Kind::kReceive;
  request.layout = request.receive.buffer.layout;
  runtime->engine.start(request.receive, *request.message);
  *message = MPI_MESSAGE_NULL;
  return request;
}

}  // namespace

int own::Iprobe(int source, int tag, MPI_Comm comm, int* flag, MPI_Status* status) {
  if (const Guard guard; Communicator* on = runtime->communicators.owned(comm)) {
    require(flag, "flag", comm);
    *flag = probe(*on, source, tag, Patience::kOnce, nullptr, status);
    return MPI_SUCCESS;
  } else {
    runtime->progress();
  }
  refuse_null(comm);
  return api.Iprobe(source, tag, comm, flag, status);
}

int own::Improbe(int source, int tag, MPI_Comm comm, int* flag, MPI_Message* message, MPI_Status* status) {
  if (const Guard guard; Communicator* on = runtime->communicators.owned(comm)) {
    require(flag, "flag", comm);
    require(message, "message", comm, MPI_ERR_REQUEST);
    *flag = probe(*on, source, tag, Patience::kOnce, message, status);
    if (*flag == 0) *message = MPI_MESSAGE_NULL;
    return MPI_SUCCESS;
  } else {
    runtime->progress();
  }
  refuse_null(comm);
  return api.Improbe(source, tag, comm, flag, message, status);
}

int own::Probe(int source, int tag, MPI_Comm comm, MPI_Status* status) {
  if (const Guard guard; Communicator* on = runtime->communicators.owned(comm)) {
    probe(*on, source, tag, Patience::kUntilFound, nullptr, status);
    return MPI_SUCCESS;
  }
  refuse_null(comm);
  return runtime->poll_until([&](int* found) { return api.Iprobe(source, tag, comm, found, status); });
}

int own::Mprobe(int source, int tag, MPI_Comm comm, MPI_Message* message, MPI_Status* status) {
  if (const Guard guard; Communicator* on = runtime->communicators.owned(comm)) {
    require(message, "message", comm, MPI_ERR_REQUEST);
    probe(*on, source, tag, Patience::kUntilFound, message, status);
    return MPI_SUCCESS;
  }
  refuse_null(comm);
  return runtime->poll_until([&](int* found) { return api.Improbe(source, tag, comm, found, message, status); });
}

int own::Imrecv(void* data, Count count, MPI_Datatype type, MPI_Message* message, MPI_Request* handle) {
  require(message, "message", {}, MPI_ERR_REQUEST);
  if (*message == MPI_MESSAGE_NULL) fail({}, MPI_ERR_REQUEST, "the message is MPI_MESSAGE_NULL");
  if (!Requests::is_ours(*message)) return COUNTED_RELAY(Imrecv)(data, count, type, message, handle);
  const Guard guard;
  require(handle, "request", {}, MPI_ERR_REQUEST);
  *handle = runtime->requests.handle_of(receive_message(data, count, type, message));
  return MPI_SUCCESS;
}

int own::Mrecv(void* data, Count count, MPI_Datatype type, MPI_Message* message, MPI_Status* status) {
  MPI_Request handle{};
  const bool is_from_nobody = message != nullptr && *message == MPI_MESSAGE_NO_PROC;
  int result = Imrecv(data, count, type, message, &handle);
  if (result == MPI_SUCCESS) result = Wait(&handle, status);
  if (is_from_nobody) host::set_no_process_status(status);  // MPICH 4.0's nonblocking form does not.
  return result;
}

}  // namespace fairlead::interpose
