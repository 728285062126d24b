#include "host/host_pipe.h"

#include "base/backoff.h"
#include "host/failure.h"

namespace fairlead::host {
namespace {

fairlead_ticket* ticket_of(MPI_Request request) { return reinterpret_cast<fairlead_ticket*>(key_of(request)); }
MPI_Request request_of(fairlead_ticket* ticket) { return handle_from<MPI_Request>(key_of(ticket)); }

/// Returns the setting before. Fairlead's waits yield for themselves, and a second yield in the host costs a whole
/// turn.
bool set_host_yields(bool yields) {
  static const auto set = reinterpret_cast<bool (*)(bool)>(find_symbol("opal_progress_set_yield_when_idle"));
  return set != nullptr && set(yields);
}

}  // namespace

template <typename Function, typename... Arguments>
void HostPipe::call(Function function, Arguments... arguments) {
  in_host_ = true;
  const bool host_yields = Backoff::is_crowded() && set_host_yields(false);
  const int result = function(arguments...);
  if (host_yields) set_host_yields(true);
  in_host_ = false;
  if (result != MPI_SUCCESS) check(result, "carry a message for Fairlead");
}

fairlead_ticket* HostPipe::send(int peer, int tag, const void* data, std::size_t bytes, bool synchronous) {
  MPI_Request request{};
  call(synchronous ? api.Issend : api.Isend, data, static_cast<int>(bytes), byte_, peer, tag, comm_, &request);
  return ticket_of(request);
}

fairlead_ticket* HostPipe::receive(int peer, int tag, void* data, std::size_t capacity) {
  MPI_Request request{};
  const int source = peer == FAIRLEAD_ANY_PEER ? MPI_ANY_SOURCE : peer;
  call(api.Irecv, data, static_cast<int>(capacity), byte_, source, tag, comm_, &request);
  return ticket_of(request);
}

bool HostPipe::test(fairlead_ticket* ticket, std::int32_t* peer, std::size_t* bytes) {
  MPI_Request request = request_of(ticket);
  MPI_Status status;
  int done = 0;
  call(api.Test, &request, &done, &status);
  if (done == 0) return false;
  if (peer != nullptr) *peer = status.MPI_SOURCE;
  if (bytes != nullptr) *bytes = bytes_in(status);
  return true;
}

void HostPipe::cancel(fairlead_ticket* ticket) {
  MPI_Request request = request_of(ticket);
  call(api.Cancel, &request);
  call(api.Wait, &request, MPI_STATUS_IGNORE);
}

}  // namespace fairlead::host
