// Questions that the host would answer wrongly, as it knows neither the program's thread level nor Fairlead's requests.

#include <algorithm>
#include <span>
#include <vector>

#include "interpose/transfers.h"

namespace fairlead::interpose {
namespace {

std::span<const MPI_Request> listed(int count, const MPI_Request* handles) {
  if (count < 0) fail({}, MPI_ERR_ARG, "the count of requests is ", count);
  if (count != 0) require(handles, "array_of_requests", {}, MPI_ERR_REQUEST);
  return {handles, static_cast<std::size_t>(count)};
}

/// Sets `flag` to MPI_UNDEFINED for a null or inactive request. The host is asked once, as MPICH 5.0 then forgets the
/// status of a persistent receive.
int look_at(MPI_Request handle, int* flag, MPI_Status* status) {
  if (Requests::is_ours(handle)) {
    *flag = MPI_UNDEFINED;
    if (const Guard guard; !live_request(handle).active) return MPI_SUCCESS;
    return own::Request_get_status(handle, flag, status);
  }
  move_engine();
  int index = 0;
  const int result = api.Request_get_status_any(1, &handle, &index, flag, status);
  if (*flag == 0) return result;
  runtime->shadowed.note_end(handle);
  if (index == MPI_UNDEFINED) *flag = MPI_UNDEFINED;
  return result;
}

/// Looks at active requests until `most` have been found complete.
int find_complete(std::span<const MPI_Request> handles, int most, int* found, int* indices, MPI_Status* statuses) {
  *found = MPI_UNDEFINED;
  for (int index = 0; index < std::ssize(handles) && *found != most; ++index) {
    int flag = 0;
    const int result = look_at(handles[index], &flag, host::status_at(statuses, std::max(*found, 0)));
    if (flag == MPI_UNDEFINED) continue;
    if (*found == MPI_UNDEFINED) *found = 0;
    if (result != MPI_SUCCESS) return result;
    if (flag != 0) indices[(*found)++] = index;
  }
  return MPI_SUCCESS;
}

}  // namespace

int own::Query_thread(int* level) {
  require(level, "provided");
  *level = host::thread_level();
  return MPI_SUCCESS;
}

int own::Request_get_status_all(int count, const MPI_Request* array, int* flag, MPI_Status* statuses) {
  const auto handles = listed(count, array);
  require(flag, "flag");
  const auto ask_ours = [&] {
    for (int index = 0; index < count && *flag != 0; ++index) {
      if (Requests::is_ours(handles[index])) Request_get_status(handles[index], flag, host::status_at(statuses, index));
    }
  };
  *flag = 1;
  ask_ours();
  if (*flag == 0) return MPI_SUCCESS;

  // The host comes last, and sees all of its requests at once, for the reason that `look_at` gives.
  move_engine();
  std::vector<MPI_Request> theirs(handles.begin(), handles.end());
  std::ranges::replace_if(theirs, Requests::is_ours, MPI_REQUEST_NULL);
  const int result = api.Request_get_status_all(count, theirs.data(), flag, statuses);
  if (*flag == 0) return result;
  for (MPI_Request handle : theirs) runtime->shadowed.note_end(handle);
  ask_ours();  // The host has emptied their statuses.
  return result;
}

int own::Request_get_status_any(int count, const MPI_Request* array, int* index, int* flag, MPI_Status* status) {
  require(index, "index");
  require(flag, "flag");
  int found = 0;
  *index = MPI_UNDEFINED;
  const int result = find_complete(listed(count, array), 1, &found, index, status);
  *flag = found != 0;
  if (found == MPI_UNDEFINED) host::set_empty_status(status);
  return result;
}

int own::Request_get_status_some(int count, const MPI_Request* array, int* found, int* indices, MPI_Status* statuses) {
  require(found, "outcount");
  if (count > 0) require(indices, "array_of_indices");
  return find_complete(listed(count, array), count, found, indices, statuses);
}

}  // namespace fairlead::interpose
