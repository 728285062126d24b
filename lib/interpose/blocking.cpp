// Blocking sends and receives. On the host's communicators they poll its nonblocking forms.

#include <array>

#include "interpose/arguments.h"
#include "interpose/transfers.h"

namespace fairlead::interpose {
namespace {

// By value, so that the caller's can stay in registers.
[[gnu::noinline]] void send_and_wait(const Communicator& on, int destination, SendMode mode, Envelope envelope,
                                     Buffer buffer) {
  const LayoutRef layout = buffer.layout;
  Send send;
  send.envelope = envelope;
  send.buffer = buffer;
  start_send(send, on, destination, mode);
  runtime->wait_until([&] { return send.done; });
}

template <SendMode kMode, auto kHostStart>
int send(const void* data, Count count, MPI_Datatype type, int destination, int tag, MPI_Comm comm) {
  if (const Guard guard; Communicator* on = runtime->communicators.owned(comm)) {
    const Buffer buffer = buffer_of(data, count, type, comm);
    const Envelope envelope = envelope_to(*on, destination, tag);
    if (!send_at_once(*on, destination, kMode, envelope, buffer)) {
      send_and_wait(*on, destination, kMode, envelope, buffer);
    }
    return MPI_SUCCESS;
  }
  if constexpr (kMode == SendMode::kBuffered) return COUNTED_RELAY(Bsend)(data, count, type, destination, tag, comm);
  MPI_Request request{};
  const int result = kHostStart(data, count, type, destination, tag, comm, &request);
  return result != MPI_SUCCESS ? result : runtime->wait_for_host(&request, MPI_STATUS_IGNORE);
}

struct Partners {
  int destination;
  int send_tag;
  int source;
  int receive_tag;
};

int exchange(Communicator& on, const Buffer& out, const Buffer& in, const Partners& partners, MPI_Status* status) {
  Send send;
  send.envelope.assign(envelope_to(on, partners.destination, partners.send_tag));
  send.buffer.assign(out);
  Receive receive;
  receive.envelope.assign(pattern_from(on, partners.source, partners.receive_tag));
  receive.buffer.assign(in);
  const host::CommunicatorRef communicator = &on;
  const std::array<LayoutRef, 2> layouts = {out.layout, in.layout};
  send_or_start(send, on, partners.destination, SendMode::kStandard);
  start_receive(receive, partners.source);
  runtime->wait_until([&] { return send.done; });
  finish_receive(receive, on, status);
  return MPI_SUCCESS;
}

/// MPICH 4.0 names no process in the status of a blocking receive from none, but not of a nonblocking one.
int finish_in_host(MPI_Request* receive, int source, MPI_Status* status) {
  const int result = runtime->wait_for_host(receive, status);
  if (source == MPI_PROC_NULL) host::set_no_process_status(status);
  return result;
}

int exchange_in_host(const void* out, Count out_count, MPI_Datatype out_type, void* in, Count in_count,
                     MPI_Datatype in_type, const Partners& partners, MPI_Comm comm, MPI_Status* status) {
  MPI_Request receive{};
  MPI_Request send{};
  int result = COUNTED_RELAY(Irecv)(in, in_count, in_type, partners.source, partners.receive_tag, comm, &receive);
  if (result != MPI_SUCCESS) return result;
  result = COUNTED_RELAY(Isend)(out, out_count, out_type, partners.destination, partners.send_tag, comm, &send);
  if (result == MPI_SUCCESS) result = runtime->wait_for_host(&send, MPI_STATUS_IGNORE);
  if (result != MPI_SUCCESS) api.Cancel(&receive);
  const int received = finish_in_host(&receive, partners.source, status);
  return result != MPI_SUCCESS ? result : received;
}

}  // namespace

int own::Send(const void* data, Count count, MPI_Datatype type, int destination, int tag, MPI_Comm comm) {
  return send<SendMode::kStandard, COUNTED_RELAY(Isend)>(data, count, type, destination, tag, comm);
}

int own::Rsend(const void* data, Count count, MPI_Datatype type, int destination, int tag, MPI_Comm comm) {
  return send<SendMode::kStandard, COUNTED_RELAY(Irsend)>(data, count, type, destination, tag, comm);
}

int own::Ssend(const void* data, Count count, MPI_Datatype type, int destination, int tag, MPI_Comm comm) {
  return send<SendMode::kSynchronous, COUNTED_RELAY(Issend)>(data, count, type, destination, tag, comm);
}

int own::Bsend(const void* data, Count count, MPI_Datatype type, int destination, int tag, MPI_Comm comm) {
  return send<SendMode::kBuffered, COUNTED_RELAY(Ibsend)>(data, count, type, destination, tag, comm);
}

int own::Recv(void* data, Count count, MPI_Datatype type, int source, int tag, MPI_Comm comm, MPI_Status* status) {
  if (const Guard guard; Communicator* on = runtime->communicators.owned(comm)) {
    Receive receive;
    receive.buffer.assign(buffer_of(data, count, type, comm));
    receive.envelope.assign(pattern_from(*on, source, tag));
    start_receive(receive, source);
    finish_receive(receive, *on, status);
    return MPI_SUCCESS;
  }
  MPI_Request request{};
  const int result = COUNTED_RELAY(Irecv)(data, count, type, source, tag, comm, &request);
  return result != MPI_SUCCESS ? result : finish_in_host(&request, source, status);
}

int own::Sendrecv(const void* out, Count out_count, MPI_Datatype out_type, int destination, int send_tag, void* in,
                  Count in_count, MPI_Datatype in_type, int source, int receive_tag, MPI_Comm comm,
                  MPI_Status* status) {
  const Partners partners{destination, send_tag, source, receive_tag};
  if (const Guard guard; Communicator* on = runtime->communicators.owned(comm)) {
    const Buffer outgoing = buffer_of(out, out_count, out_type, comm);
    return exchange(*on, outgoing, buffer_of(in, in_count, in_type, comm), partners, status);
  }
  return exchange_in_host(out, out_count, out_type, in, in_count, in_type, partners, comm, status);
}

int own::Sendrecv_replace(void* data, Count count, MPI_Datatype type, int destination, int send_tag, int source,
                          int receive_tag, MPI_Comm comm, MPI_Status* status) {
  if (const Guard guard; Communicator* on = runtime->communicators.owned(comm)) {
    const Buffer buffer = buffer_of(data, count, type, comm);
    const Partners partners{destination, send_tag, source, receive_tag};
    if (destination == MPI_PROC_NULL || source == MPI_PROC_NULL) return exchange(*on, buffer, buffer, partners, status);
    const host::CommunicatorRef communicator = on;
    const LayoutRef layout = buffer.layout;
    const auto copy = runtime->copy_of(buffer);
    return exchange(*on, Buffer::of(copy.get(), buffer.bytes), buffer, partners, status);
  }
  const InHost waiting;  // Not every host has its nonblocking form.
  return COUNTED_RELAY(Sendrecv_replace)(data, count, type, destination, send_tag, source, receive_tag, comm, status);
}

}  // namespace fairlead::interpose
