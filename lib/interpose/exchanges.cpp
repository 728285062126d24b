// MPI_Isendrecv and MPI_Isendrecv_replace.

#include <array>
#include <memory>

#include "interpose/arguments.h"
#include "interpose/transfers.h"

namespace fairlead::interpose {
namespace {

struct Side {
  Buffer buffer;
  int partner;
  int tag;
};

class Exchange final : public host::Task {
 public:
  /// With `from_copy`, the receive may overwrite what is being sent.
  Exchange(Communicator& on, const Side& out, const Side& in, bool from_copy)
      : layouts_{out.buffer.layout, in.buffer.layout} {
    send_.envelope = envelope_to(on, out.partner, out.tag);
    receive_.envelope = pattern_from(on, in.partner, in.tag);
    if (from_copy) copy_ = runtime->copy_of(out.buffer);
    send_.buffer = from_copy ? Buffer::of(copy_.get(), out.buffer.bytes) : out.buffer;
    receive_.buffer = in.buffer;
    send_or_start(send_, on, out.partner, SendMode::kStandard);
    start_receive(receive_, in.partner);
  }

  bool test() override { return send_.done && receive_.done; }
  bool is_collective() const override { return false; }
  const Receive* receive() const override { return &receive_; }

 private:
  std::array<LayoutRef, 2> layouts_;
  std::unique_ptr<std::byte[]> copy_;
  Send send_;
  Receive receive_;
};

int start_exchange(Communicator& on, const Side& out, const Side& in, bool from_copy, MPI_Request* handle) {
  require(handle, "request", on.errors.comm, MPI_ERR_REQUEST);
  const host::CommunicatorRef communicator = &on;
  *handle = runtime->requests.handle_for(std::make_unique<Exchange>(on, out, in, from_copy), on);
  return MPI_SUCCESS;
}

}  // namespace

int own::Isendrecv(const void* out, Count out_count, MPI_Datatype out_type, int destination, int send_tag, void* in,
                   Count in_count, MPI_Datatype in_type, int source, int receive_tag, MPI_Comm comm,
                   MPI_Request* handle) {
  if (const Guard guard; Communicator* on = runtime->communicators.owned(comm)) {
    const Side outgoing{buffer_of(out, out_count, out_type, comm), destination, send_tag};
    return start_exchange(*on, outgoing, {buffer_of(in, in_count, in_type, comm), source, receive_tag}, false, handle);
  }
  return COUNTED_RELAY(Isendrecv)(out, out_count, out_type, destination, send_tag, in, in_count, in_type, source,
                                  receive_tag, comm, handle);
}

int own::Isendrecv_replace(void* data, Count count, MPI_Datatype type, int destination, int send_tag, int source,
                           int receive_tag, MPI_Comm comm, MPI_Request* handle) {
  if (const Guard guard; Communicator* on = runtime->communicators.owned(comm)) {
    const Buffer buffer = buffer_of(data, count, type, comm);
    const bool overlaps = destination != MPI_PROC_NULL && source != MPI_PROC_NULL;
    return start_exchange(*on, {buffer, destination, send_tag}, {buffer, source, receive_tag}, overlaps, handle);
  }
  return COUNTED_RELAY(Isendrecv_replace)(data, count, type, destination, send_tag, source, receive_tag, comm, handle);
}

}  // namespace fairlead::interpose
