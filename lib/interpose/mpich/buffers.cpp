// The buffers for MPI_Bsend that MPI 4 added: large ones, those of communicators, and flushing.

#include "interpose/buffers.h"

#include <memory>

namespace fairlead::interpose {
namespace {

using host::BufferedSends;

/// Null unless Fairlead carries the communicator, and that has a buffer of its own.
BufferedSends* own_buffer_of(const Communicator* on) {
  return on != nullptr && runtime->communicators_buffered.contains(on->id) ? &runtime->buffered_for(*on) : nullptr;
}

/// Ends once the sends that are now in a buffer have left it.
class Flush final : public host::Task {
 public:
  /// Without a communicator, it is of the process's buffer, of which the host has a share.
  Flush(const Communicator* on, MPI_Request in_host) : on_(on), in_host_(in_host), end_(buffer()->next_number()) {}

  bool test() override {
    int done = 1;
    if (in_host_ != MPI_REQUEST_NULL) host::check(api.Test(&in_host_, &done, MPI_STATUS_IGNORE), "flush a buffer");
    return done != 0 && (buffer() == nullptr || buffer()->has_sent_all_before(end_));
  }
  bool is_collective() const override { return false; }

 private:
  const BufferedSends* buffer() const { return on_ != nullptr ? own_buffer_of(on_.get()) : &runtime->buffered; }

  boost::intrusive_ptr<const Communicator> on_;
  MPI_Request in_host_;
  std::uint64_t end_;
};

int note_attachment(int result, MPI_Comm comm, const void* buffer, Count size) {
  const Guard guard;
  if (const Communicator* on = runtime->communicators.owned(comm); on != nullptr && result == MPI_SUCCESS) {
    auto& buffered = runtime->communicators_buffered.try_emplace(on->id, runtime->engine).first->second;
    buffered.set_capacity(capacity_of(buffer, size));
  }
  return result;
}

template <typename Size>
int detach_from(int (*in_host)(MPI_Comm, void*, Size*), MPI_Comm comm, void* buffer, Size* size) {
  if (const Guard guard; const BufferedSends* buffered = own_buffer_of(runtime->communicators.owned(comm))) {
    runtime->wait_until([&] { return buffered->is_empty(); });
    runtime->communicators_buffered.erase(runtime->communicators.owned(comm)->id);
  }
  const InHost waiting;
  return in_host(comm, buffer, size);
}

}  // namespace

int own::Buffer_detach_c(void* buffer, MPI_Count* size) { return detach(api.Buffer_detach_c, buffer, size); }

int own::Buffer_flush() {
  {
    const Guard guard;
    Flush flush(nullptr, MPI_REQUEST_NULL);
    runtime->wait_until([&] { return flush.test(); });
  }
  const InHost waiting;
  return api.Buffer_flush();
}

int own::Buffer_iflush(MPI_Request* handle) {
  const int result = api.Buffer_iflush(handle);
  if (const Guard guard; result == MPI_SUCCESS) {
    Communicator& self = *runtime->communicators.known(MPI_COMM_SELF);
    *handle = runtime->requests.handle_for(std::make_unique<Flush>(nullptr, *handle), self);
  }
  return result;
}

int own::Comm_attach_buffer(MPI_Comm comm, void* buffer, int size) {
  return note_attachment(relay.Comm_attach_buffer(comm, buffer, size), comm, buffer, size);
}

int own::Comm_attach_buffer_c(MPI_Comm comm, void* buffer, MPI_Count size) {
  return note_attachment(relay.Comm_attach_buffer_c(comm, buffer, size), comm, buffer, size);
}

int own::Comm_detach_buffer(MPI_Comm comm, void* buffer, int* size) {
  return detach_from(api.Comm_detach_buffer, comm, buffer, size);
}

int own::Comm_detach_buffer_c(MPI_Comm comm, void* buffer, MPI_Count* size) {
  return detach_from(api.Comm_detach_buffer_c, comm, buffer, size);
}

int own::Comm_iflush_buffer(MPI_Comm comm, MPI_Request* handle) {
  if (const Guard guard; own_buffer_of(runtime->communicators.owned(comm)) != nullptr) {
    require(handle, "request", comm, MPI_ERR_REQUEST);
    Communicator* on = runtime->communicators.owned(comm);
    *handle = runtime->requests.handle_for(std::make_unique<Flush>(on, MPI_REQUEST_NULL), *on);
    return MPI_SUCCESS;
  }
  return api.Comm_iflush_buffer(comm, handle);
}

int own::Comm_flush_buffer(MPI_Comm comm) {
  MPI_Request handle{};
  const int result = Comm_iflush_buffer(comm, &handle);
  return result != MPI_SUCCESS ? result : Wait(&handle, MPI_STATUS_IGNORE);
}

}  // namespace fairlead::interpose
