#include "host/relay.h"

#include <algorithm>
#include <array>
#include <new>
#include <tuple>

#include "base/error.h"
#include "host/buffer_uses.h"
#include "host/relayed_call.h"
#include "host/runtime.h"
#include "host/symbol_name.h"

namespace fairlead::host {
namespace {

// NOLINTBEGIN(google-readability-casting): each is an integer or a pointer, and only this cast takes both.
template <SymbolName kName, auto kInHost, Treatment kTreatment, const auto& kUses, Owner kOwner, typename... Parameters>
int relayed(Parameters... given) {
  static_assert(describes(kUses, kSignature<Parameters...>) && fits(kOwner, kSignature<Parameters...>));
  std::array<Argument, sizeof...(Parameters)> arguments{(Argument)given...};
  RelayedCall call(kTreatment, kSignature<Parameters...>, kOwner, arguments);
  try {
    call.substitute(kUses);
  } catch (const Failure& failure) {
    return call.raise(kName.text, failure);
  } catch (const std::bad_alloc&) {
    return call.raise(kName.text, {{}, MPI_ERR_NO_MEM, "there is no host memory left for a copy of the device buffer"});
  }
  const int result = std::apply([](auto... each) { return (api.*kInHost)((Parameters)each...); }, arguments);
  call.conclude(result);
  return result;
}
// NOLINTEND(google-readability-casting)

// The host takes no notice of the buffer that it is given here.
template <auto kInHost, typename Data>
int end_split(MPI_File file, Data data, MPI_Status* status) {
  const int result = (api.*kInHost)(file, data, status);
  runtime->shadowed.end(file);
  return result;
}

std::span<MPI_Request> listed(MPI_Request* requests, int count = 1) {
  return {requests, requests != nullptr && count > 0 ? static_cast<std::size_t>(count) : 0};
}

// Fairlead's waits poll the host's tests, and its MPI_Startall starts one request at a time.
void follow_requests() {
  relay.Test = [](MPI_Request* request, int* flag, MPI_Status* status) {
    return runtime->shadowed.test(
        listed(request), [&] { return api.Test(request, flag, status); }, [&](int) { return *flag != 0; });
  };
  relay.Request_get_status = [](MPI_Request request, int* flag, MPI_Status* status) {
    const int result = api.Request_get_status(request, flag, status);
    if (flag != nullptr && *flag != 0) runtime->shadowed.note_end(request);
    return result;
  };
  relay.Testall = [](int count, MPI_Request* requests, int* flag, MPI_Status* statuses) {
    return runtime->shadowed.test(
        listed(requests, count), [&] { return api.Testall(count, requests, flag, statuses); },
        [&](int) { return *flag != 0; });
  };
  // MPICH names no persistent request to MPI_PROC_NULL. It only says that none is active.
  relay.Testany = [](int count, MPI_Request* requests, int* index, int* flag, MPI_Status* status) {
    return runtime->shadowed.test(
        listed(requests, count), [&] { return api.Testany(count, requests, index, flag, status); },
        [&](int place) { return *flag != 0 && (*index == MPI_UNDEFINED || *index == place); });
  };
  relay.Testsome = [](int count, MPI_Request* requests, int* found, int* indices, MPI_Status* statuses) {
    return runtime->shadowed.test(
        listed(requests, count), [&] { return api.Testsome(count, requests, found, indices, statuses); },
        [&](int place) { return *found == MPI_UNDEFINED || std::count(indices, indices + *found, place) != 0; });
  };
  relay.Start = [](MPI_Request* request) {
    if (request != nullptr) runtime->shadowed.start(*request);
    // The host gives a buffered send a new handle if its last message is still on the way.
    return runtime->shadowed.test(listed(request), [&] { return api.Start(request); });
  };
  relay.Request_free = [](MPI_Request* request) {
    return request != nullptr ? runtime->shadowed.free(request) : api.Request_free(request);
  };
}

template <typename... Parameters>
constexpr int last_place(int (*Api::*)(Parameters...)) {
  return sizeof...(Parameters) - 1;
}

// A template, so that it can ask which functions have large-count forms.
template <typename Table>
void treat_buffers(Table& table) {
  using uses::kNone;
// NOLINTBEGIN(bugprone-macro-parentheses)
#define TREAT_ONE(name, treatment, list, ...) \
  table.name = relayed<"MPI_" #name, &Table::name, Treatment::treatment, uses::list, Owner{__VA_ARGS__}>;
#define TREAT(name, ...)                        \
  TREAT_ONE(name, __VA_ARGS__)                  \
  if constexpr (requires { table.name##_c; }) { \
    TREAT_ONE(name##_c, __VA_ARGS__)            \
  }
#define STAGED(name, list, comm) TREAT(name, kStaged, list, comm)
#define FILE_IO(name, list) STAGED(name, list, kNone)
#define PERSISTENT(name, list, comm) TREAT(name, kPersistent, list, comm)
#define FAMILY(name, nonblocking, list)      \
  STAGED(name, list, last_place(&Api::name)) \
  STAGED(nonblocking, list, last_place(&Api::name)) PERSISTENT(name##_init, list, last_place(&Api::name))
#define SPLIT(name, list) TREAT(name##_begin, kSplit, list, kNone) table.name##_end = end_split<&Api::name##_end>;
#define REFUSED(name, list, comm, window) TREAT(name, kRefused, list, comm, window)
// NOLINTEND(bugprone-macro-parentheses)
#include "host/buffers.def"
}

}  // namespace

bool host_takes_device_memory() {
#ifdef FAIRLEAD_HOST_MPICH
  // It ends a program that asks at any other time.
  int started = 0;
  int ended = 0;
  api.Initialized(&started);
  api.Finalized(&ended);
  if (started == 0 || ended != 0) return false;
#endif
  const auto query = reinterpret_cast<int (*)()>(find_symbol("MPIX_Query_cuda_support"));
  return query != nullptr && query() != 0;
}

void keep_device_memory_from_host() {
  treat_buffers(relay);
  follow_requests();
}

}  // namespace fairlead::host
