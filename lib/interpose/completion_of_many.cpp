// Waits and tests of arrays, which may mix Fairlead's requests with the host's, null and inactive ones.

#include <algorithm>
#include <boost/container/small_vector.hpp>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "interpose/completion.h"

namespace fairlead::interpose {
namespace {

using Handles = std::span<MPI_Request>;

/// MPICH moves a file's nonblocking collective only when it is asked about that request.
constexpr bool kHostNeedsAsking = host::kAbi == std::string_view("mpich");

Handles checked(int count, MPI_Request* handles) {
  if (count < 0) fail({}, MPI_ERR_ARG, "the count of requests is ", count);
  if (count != 0) require(handles, "array_of_requests", {}, MPI_ERR_REQUEST);
  return {handles, static_cast<std::size_t>(count)};
}

/// Null unless the handle is that of an active request of Fairlead's.
Request* active_request(MPI_Request handle) {
  if (!Requests::is_ours(handle)) return nullptr;
  Request& request = live_request(handle);
  return request.active ? &request : nullptr;
}

bool is_hosts(MPI_Request handle) { return !Requests::is_ours(handle) && handle != runtime->requests.null(); }

/// Calls the host with a copy of the array in which Fairlead's requests are null, so indices mean the same.
template <typename Call>
int ask_host(Handles handles, const Call& call) {
  host::note_left_to_host(host::HostCause::kHostRequests);
  boost::container::small_vector<MPI_Request, 32> theirs(handles.begin(), handles.end());
  std::ranges::replace_if(
      theirs, [](MPI_Request handle) { return Requests::is_ours(handle); }, runtime->requests.null());
  const int result = call(static_cast<int>(theirs.size()), theirs.data());
  for (std::size_t i = 0; i < handles.size(); ++i) {
    if (!Requests::is_ours(handles[i])) handles[i] = theirs[i];
  }
  return result;
}

/// Fairlead's requests are all complete, and the host has dealt with its own.
int complete_all(Handles handles, MPI_Status* statuses, bool host_wrote_statuses, int host_result) {
  Completer completer;
  for (std::size_t i = 0; i < handles.size(); ++i) {
    MPI_Status* status = host::status_at(statuses, static_cast<int>(i));
    if (Request* request = active_request(handles[i])) {
      completer.complete(*request, handles[i], status);
    } else if (!host_wrote_statuses) {
      host::set_empty_status(status);
    }
  }
  return completer.conclude(host_result);
}

/// The host sets these only on an error of its own, and one of Fairlead's may follow.
void note_successes(MPI_Status* statuses, int count) {
  for (int i = 0; i < count && !host::is_ignored(statuses); ++i) statuses[i].MPI_ERROR = MPI_SUCCESS;
}

/// Has the host move its requests and, short of an error, complete none: they get a companion that is not complete.
int stir_hosts(Handles handles, MPI_Status* statuses) {
  const auto query = [](void*, MPI_Status*) { return MPI_SUCCESS; };
  const auto release = [](void*) { return MPI_SUCCESS; };
  const auto cancel = [](void*, int) { return MPI_SUCCESS; };
  std::vector<MPI_Request> all(handles.begin(), handles.end());
  host::check(api.Grequest_start(query, release, cancel, nullptr, &all.emplace_back()), "make a request");
  std::vector<MPI_Status> found(all.size());
  int flag = 0;
  const int result =
      ask_host(all, [&](int count, MPI_Request* theirs) { return relay.Testall(count, theirs, &flag, found.data()); });
  api.Grequest_complete(all.back());
  api.Request_free(&all.back());
  if (result != MPI_ERR_IN_STATUS) return result;
  const Guard guard;
  for (std::size_t i = 0; i < handles.size(); ++i) {
    if (!is_hosts(handles[i])) found[i].MPI_ERROR = active_request(handles[i]) ? MPI_ERR_PENDING : MPI_SUCCESS;
    if (!host::is_ignored(statuses)) statuses[i] = found[i];
    handles[i] = all[i];
  }
  return result;
}

int test_all(Handles handles, int* flag, MPI_Status* statuses) {
  const bool any_hosts = std::ranges::any_of(handles, is_hosts);
  {
    const Guard guard;
    *flag = std::ranges::all_of(handles, [](MPI_Request handle) {
      const Request* request = active_request(handle);
      return request == nullptr || request->is_complete();
    });
    if (!any_hosts) return *flag != 0 ? complete_all(handles, statuses, false, MPI_SUCCESS) : MPI_SUCCESS;
  }
  if (*flag == 0) return kHostNeedsAsking ? stir_hosts(handles, statuses) : MPI_SUCCESS;
  *flag = 0;
  const int result =
      ask_host(handles, [&](int count, MPI_Request* theirs) { return relay.Testall(count, theirs, flag, statuses); });
  if (*flag == 0 && result != MPI_ERR_IN_STATUS) return result;  // On an error, MPICH completes those that it can.
  if (result == MPI_SUCCESS) note_successes(statuses, static_cast<int>(handles.size()));
  const Guard guard;
  return complete_all(handles, statuses, true, result);
}

/// The lock is held.
[[gnu::always_inline]] inline void wait_for_ours(Handles handles) {
  for (MPI_Request handle : handles) {
    if (const Request* request = active_request(handle)) runtime->wait_until([&] { return request->is_complete(); });
  }
}

/// MPI_Waitall for a host that needs asking, whose requests therefore come first. MPICH 4.0's MPI_Testall fails on
/// persistent collectives and partitioned messages, which its MPI_Waitall takes.
int wait_in_turns(Handles handles, MPI_Status* statuses) {
  std::vector<MPI_Request> left;
  for (MPI_Request handle : handles) left.push_back(is_hosts(handle) ? handle : MPI_REQUEST_NULL);
  std::vector<int> indices(handles.size());
  std::vector<MPI_Status> found(handles.size());
  for (int i = 0; i < std::ssize(handles); ++i) host::set_empty_status(host::status_at(statuses, i));
  int outcome = MPI_SUCCESS;
  const int result = runtime->poll_until([&](int* over) {
    int done = 0;
    const int tested = relay.Testsome(static_cast<int>(left.size()), left.data(), &done, indices.data(), found.data());
    *over = done == MPI_UNDEFINED;
    for (int i = 0; i < done; ++i) {
      handles[indices[i]] = std::exchange(left[indices[i]], MPI_REQUEST_NULL);
      if (host::is_ignored(statuses)) continue;
      statuses[indices[i]] = found[i];
      if (tested == MPI_SUCCESS) statuses[indices[i]].MPI_ERROR = MPI_SUCCESS;
    }
    if (tested != MPI_SUCCESS) outcome = tested;
    return done > 0 ? MPI_SUCCESS : tested;
  });
  if (result != MPI_SUCCESS) return result;
  const Guard guard;
  wait_for_ours(handles);
  return complete_all(handles, statuses, true, outcome);
}

[[gnu::always_inline]] inline int test_any(Handles handles, int* index, int* flag, MPI_Status* status) {
  bool any_active = false;
  bool any_hosts = false;
  {
    const Guard guard;
    for (std::size_t i = 0; i < handles.size(); ++i) {
      Request* request = active_request(handles[i]);
      any_active |= request != nullptr;
      any_hosts |= is_hosts(handles[i]);
      if (request == nullptr || !request->is_complete()) continue;
      *index = static_cast<int>(i);
      *flag = 1;
      complete(*request, handles[i], status);
      return MPI_SUCCESS;
    }
  }
  *index = MPI_UNDEFINED;
  *flag = 1;
  int result = MPI_SUCCESS;
  if (any_hosts) {
    result = ask_host(
        handles, [&](int count, MPI_Request* theirs) { return relay.Testany(count, theirs, index, flag, status); });
  }
  if (any_active && *index == MPI_UNDEFINED) *flag = 0;
  if (*flag != 0 && *index == MPI_UNDEFINED) host::set_empty_status(status);
  return result;
}

int test_some(Handles handles, int* done, int* indices, MPI_Status* statuses) {
  *done = MPI_UNDEFINED;
  int result = MPI_SUCCESS;
  if (std::ranges::any_of(handles, is_hosts)) {
    result = ask_host(handles, [&](int count, MPI_Request* theirs) {
      return relay.Testsome(count, theirs, done, indices, statuses);
    });
    if (result != MPI_SUCCESS) return result;
    note_successes(statuses, *done);
  }
  const Guard guard;
  Completer completer;
  for (std::size_t i = 0; i < handles.size(); ++i) {
    Request* request = active_request(handles[i]);
    if (request == nullptr) continue;
    if (*done == MPI_UNDEFINED) *done = 0;
    if (!request->is_complete()) continue;
    indices[*done] = static_cast<int>(i);
    completer.complete(*request, handles[i], host::status_at(statuses, (*done)++));
  }
  return completer.conclude(result);
}

/// Tests, and if that finds nothing, moves the engine and perhaps tests again.
template <typename Test>
int test_with_progress(const int* found, const Test& test) {
  const int result = test();
  if (*found != 0) return result;
  // Also after an error, which MPICH 5.0's MPI_Testall repeats until all requests are complete.
  if (const Guard guard; !runtime->progress_for_poller() || result != MPI_SUCCESS) return result;
  return test();
}

Handles checked_for_some(int count, MPI_Request* handles, const int* done, const int* indices) {
  require(done, "outcount");
  if (count > 0) require(indices, "array_of_indices");
  return checked(count, handles);
}

}  // namespace

int own::Testall(int count, MPI_Request* array, int* flag, MPI_Status* statuses) {
  const Handles handles = checked(count, array);
  require(flag, "flag");
  return test_with_progress(flag, [&] { return test_all(handles, flag, statuses); });
}

int own::Testany(int count, MPI_Request* array, int* index, int* flag, MPI_Status* status) {
  const Handles handles = checked(count, array);
  require(index, "index");
  require(flag, "flag");
  return test_with_progress(flag, [&] { return test_any(handles, index, flag, status); });
}

int own::Testsome(int count, MPI_Request* array, int* done, int* indices, MPI_Status* statuses) {
  const Handles handles = checked_for_some(count, array, done, indices);
  return test_with_progress(done, [&] { return test_some(handles, done, indices, statuses); });
}

int own::Waitall(int count, MPI_Request* array, MPI_Status* statuses) {
  const Handles handles = checked(count, array);
  const bool any_hosts = std::ranges::any_of(handles, is_hosts);
  if (any_hosts && kHostNeedsAsking) return wait_in_turns(handles, statuses);
  {
    const Guard guard;
    wait_for_ours(handles);
    if (!any_hosts) return complete_all(handles, statuses, false, MPI_SUCCESS);
  }
  return runtime->poll_until([&](int* done) { return test_all(handles, done, statuses); });
}

int own::Waitany(int count, MPI_Request* array, int* index, MPI_Status* status) {
  const Handles handles = checked(count, array);
  require(index, "index");
  return runtime->poll_until([&](int* done) { return test_any(handles, index, done, status); });
}

int own::Waitsome(int count, MPI_Request* array, int* done, int* indices, MPI_Status* statuses) {
  const Handles handles = checked_for_some(count, array, done, indices);
  return runtime->poll_until([&](int* over) {
    const int result = test_some(handles, done, indices, statuses);
    *over = *done != 0;
    return result;
  });
}

}  // namespace fairlead::interpose
