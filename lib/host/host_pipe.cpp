#include "host/host_pipe.h"

#include "base/backoff.h"
#include "host/failure.h"

namespace fairlead::host {
namespace {

fairlead_ticket* ticket_of(MPI_Request request) { return reinterpret_cast<fairlead_ticket*>(key_of(request)); }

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
  if (peer != FAIRLEAD_ANY_PEER) return ticket_of(post(peer, tag, data, capacity));
  if (!probes_) return ticket_of(post(MPI_ANY_SOURCE, tag, data, capacity));
  wildcards_.emplace(++last_wildcard_, Wildcard{tag, data, capacity, std::nullopt});
  return handle_from<fairlead_ticket*>(last_wildcard_);
}

MPI_Request HostPipe::post(int source, int tag, void* data, std::size_t capacity) {
  MPI_Request request{};
  call(api.Irecv, data, static_cast<int>(capacity), byte_, source, tag, comm_, &request);
  return request;
}

// Older receives with the same tag are served first.
void HostPipe::probe_up_to(Wildcards::iterator last) {
  const int tag = last->second.tag;
  for (auto each = wildcards_.begin(); each != std::next(last); ++each) {
    Wildcard& wildcard = each->second;
    if (wildcard.tag != tag || wildcard.request) continue;
    MPI_Status status;
    int found = 0;
    call(api.Iprobe, MPI_ANY_SOURCE, tag, comm_, &found, &status);
    if (found == 0) return;
    wildcard.request = post(status.MPI_SOURCE, tag, wildcard.data, wildcard.capacity);
  }
}

bool HostPipe::test(fairlead_ticket* ticket, std::int32_t* peer, std::size_t* bytes) {
  const auto found = wildcards_.find(key_of(ticket));
  if (found == wildcards_.end()) return test_request(handle_from<MPI_Request>(key_of(ticket)), peer, bytes);
  const std::optional<MPI_Request>& request = found->second.request;
  if (!request) probe_up_to(found);
  if (!request || !test_request(*request, peer, bytes)) return false;
  wildcards_.erase(found);
  return true;
}

bool HostPipe::test_request(MPI_Request request, std::int32_t* peer, std::size_t* bytes) {
  MPI_Status status;
  int done = 0;
  call(api.Test, &request, &done, &status);
  if (done == 0) return false;
  if (peer != nullptr) *peer = status.MPI_SOURCE;
  if (bytes != nullptr) *bytes = bytes_in(status);
  return true;
}

void HostPipe::cancel(fairlead_ticket* ticket) {
  const auto wildcard = wildcards_.extract(key_of(ticket));
  std::optional<MPI_Request> request = wildcard ? wildcard.mapped().request : handle_from<MPI_Request>(key_of(ticket));
  if (!request) return;
  call(api.Cancel, &*request);
  call(api.Wait, &*request, MPI_STATUS_IGNORE);
}

}  // namespace fairlead::host
