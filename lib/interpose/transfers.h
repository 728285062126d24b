#pragma once

#include "interpose/own.h"

// Starting and ending sends and receives, for the blocking, nonblocking and persistent calls alike. The lock is held.

namespace fairlead::interpose {

using host::SendMode;

void send_buffered(Communicator& on, int peer, const Envelope& envelope, const Buffer& buffer);

/// Whether the send is over already, with no operation to wait for.
[[gnu::always_inline]] inline bool send_at_once(Communicator& on, int destination, SendMode mode,
                                                const Envelope& envelope, const Buffer& buffer) {
  if (destination == MPI_PROC_NULL) return true;
  const int peer = on.members->world_rank(destination);
  if (mode == SendMode::kStandard) return runtime->engine.try_send(peer, envelope, buffer);
  if (mode == SendMode::kBuffered) send_buffered(on, peer, envelope, buffer);
  return mode == SendMode::kBuffered;
}

inline void start_send(Send& send, const Communicator& on, int destination, SendMode mode) {
  send.synchronous = mode == SendMode::kSynchronous;
  runtime->engine.start(send, on.members->world_rank(destination));
}

/// For a send that holds its envelope and buffer already.
inline void send_or_start(Send& send, Communicator& on, int destination, SendMode mode) {
  if (!send_at_once(on, destination, mode, send.envelope, send.buffer)) return start_send(send, on, destination, mode);
  send.done = true;
  send.cancelled = false;
}

inline void start_receive(Receive& receive, int source) {
  if (source != MPI_PROC_NULL) return runtime->engine.start(receive);
  receive.done = true;
  receive.cancelled = false;
  receive.found = {0, MPI_PROC_NULL, MPI_ANY_TAG};
  receive.message_bytes = 0;
}

inline void set_status(MPI_Status* status, const Receive& receive) {
  if (receive.cancelled) return host::set_status(status, MPI_ANY_SOURCE, MPI_ANY_TAG, 0, true);
  host::set_status(status, receive.found.source, receive.found.tag, receive.received_bytes());
}

[[gnu::cold]] host::Failure truncation(const Receive& receive, const Communicator& on);
[[gnu::cold]] host::Failure collective_truncation(const Communicator& on);

/// Waits for a blocking receive. Other threads may free the communicator or the datatype meanwhile.
[[gnu::always_inline]] inline void finish_receive(const Receive& receive, Communicator& on, MPI_Status* status) {
  const host::CommunicatorRef communicator = &on;
  const LayoutRef layout = receive.buffer.layout;
  runtime->wait_until([&] { return receive.done; });
  set_status(status, receive);
  if (receive.truncated()) throw truncation(receive, on);
}

/// A request that holds the arguments, not yet started.
[[gnu::always_inline]] inline Request& send_request(Communicator& on, const Envelope& envelope, const Buffer& buffer) {
  Request& request = runtime->requests.take(Request::Kind::kSend, on);
  request.layout = buffer.layout;
  request.send.nonblocking = true;
  request.send.envelope.assign(envelope);
  request.send.buffer.assign(buffer);
  return request;
}

[[gnu::always_inline]] inline Request& receive_request(Communicator& on, const Envelope& pattern,
                                                       const Buffer& buffer) {
  Request& request = runtime->requests.take(Request::Kind::kReceive, on);
  request.layout = buffer.layout;
  request.receive.envelope.assign(pattern);
  request.receive.buffer.assign(buffer);
  return request;
}

/// The request behind one of Fairlead's handles; fails if it has been completed or freed.
inline Request& live_request(MPI_Request handle) {
  Request& request = runtime->requests.behind(handle);
  if (request.kind == Request::Kind::kUnused || request.kind == Request::Kind::kMessage) {
    fail({}, MPI_ERR_REQUEST, "the request has already been completed or freed");
  }
  return request;
}

}  // namespace fairlead::interpose
