#include "interpose/mpich/late_handlers.h"

#include <array>
#include <utility>
#include <vector>

#include "interpose/own.h"

namespace fairlead::interpose {
namespace {

/// That of a communicator or a window, in C or Fortran.
using Handler = MPI_Comm_errhandler_function;

struct Noted {
  Handler* handler;
  int handle;
  int code;
};
thread_local std::vector<Noted> noted;

/// A handler is given nothing that tells it from another, so each of the program's has a stand-in of its own.
constexpr std::size_t kMostHandlers = 32;
std::array<std::atomic<Handler*>, kMostHandlers> handlers{};

template <std::size_t kPlace>
void stand_in(int* handle, int* code, ...) {
  // The C++ binding passes an object in place of the handle.
  if (LateHandlers::depth == 0 || !host::is_host_code(__builtin_return_address(0))) {
    return handlers[kPlace].load()(handle, code);
  }
  noted.push_back({handlers[kPlace], *handle, *code});
}

template <std::size_t... kPlace>
Handler* stand_in_for(Handler* handler, std::index_sequence<kPlace...>) {
  constexpr std::array<Handler*, kMostHandlers> kStandIns = {stand_in<kPlace>...};
  for (std::size_t place = 0; place < kMostHandlers && handler != nullptr; ++place) {
    Handler* present = nullptr;
    if (!handlers[place].compare_exchange_strong(present, handler) && present != handler) continue;
    LateHandlers::any_made = true;
    return kStandIns[place];
  }
  return handler;
}

Handler* stand_in_for(Handler* handler) { return stand_in_for(handler, std::make_index_sequence<kMostHandlers>()); }

}  // namespace

bool LateHandlers::has_failed(int result) { return result != MPI_SUCCESS || !noted.empty(); }

void LateHandlers::call_noted() {
  is_counted_ = false;
  --depth;
  for (Noted& call : std::exchange(noted, {})) call.handler(&call.handle, &call.code);
}

int own::Comm_create_errhandler(Handler* handler, MPI_Errhandler* made) {
  return api.Comm_create_errhandler(stand_in_for(handler), made);
}

int own::Win_create_errhandler(Handler* handler, MPI_Errhandler* made) {
  return api.Win_create_errhandler(stand_in_for(handler), made);
}

int own::Comm_call_errhandler(MPI_Comm comm, int code) { return api.Comm_call_errhandler(comm, code); }

int own::Win_call_errhandler(MPI_Win window, int code) { return api.Win_call_errhandler(window, code); }

}  // namespace fairlead::interpose
