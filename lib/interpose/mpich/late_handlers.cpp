#include "interpose/mpich/late_handlers.h"

#include <array>
#include <functional>
#include <memory>
#include <string_view>
#include <utility>
#include <vector>

#include "base/error.h"
#include "interpose/own.h"

namespace fairlead::interpose {
namespace {

/// That of a communicator or a window, in C or Fortran.
using Handler = MPI_Comm_errhandler_function;

struct Noted {
  std::function<void()> call;
  int code;
};
thread_local std::vector<Noted> noted;

bool is_put_off(const void* caller) { return LateHandlers::depth != 0 && host::is_host_code(caller); }

/// A handler is given nothing that tells it from another, so each of the program's has a stand-in of its own.
constexpr std::size_t kMostHandlers = 32;
std::array<std::atomic<Handler*>, kMostHandlers> handlers{};

template <std::size_t kPlace>
void stand_in(int* handle, int* code, ...) {
  // The C++ binding passes an object in place of the handle.
  if (!is_put_off(__builtin_return_address(0))) return handlers[kPlace].load()(handle, code);
  noted.push_back({[handle = *handle, code = *code]() mutable { handlers[kPlace].load()(&handle, &code); }, *code});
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

/// MPICH 5's Fortran bindings make their handlers in this form, with a state.
using StatefulHandler = void(int handle, int code, void* state);
using StateDestructor = void(void* state);

struct Stateful {
  StatefulHandler* handler;
  std::shared_ptr<void> state;  ///< A noted call keeps it, in case the handler is freed first.
};

void stateful_stand_in(int handle, int code, void* stateful) {
  const auto call = [own = *static_cast<Stateful*>(stateful), handle, code] {
    own.handler(handle, code, own.state.get());
  };
  if (!is_put_off(__builtin_return_address(0))) return call();
  noted.push_back({call, code});
}

int create_stateful(const char* name, StatefulHandler* handler, StateDestructor* destroy, void* state,
                    MPI_Errhandler* made) {
  host::bind();
  const auto create =
      reinterpret_cast<int (*)(StatefulHandler*, StateDestructor*, void*, MPI_Errhandler*)>(host::find_symbol(name));
  if (create == nullptr) fatal(concat("the program called ", name + 1, ", which its MPI library is too old to have"));
  if (handler == nullptr) return create(handler, destroy, state, made);

  auto stateful = std::make_unique<Stateful>(Stateful{handler, nullptr});
  const auto forget = [](void* freed) { delete static_cast<Stateful*>(freed); };
  if (const int result = create(stateful_stand_in, forget, stateful.get(), made); result != MPI_SUCCESS) return result;
  stateful.release()->state.reset(
      state, destroy != nullptr ? destroy : [](void*) {});
  LateHandlers::any_made = true;
  return MPI_SUCCESS;
}

constinit host::Api unwrapped;

template <auto kInHost, typename... Arguments>
int with_error_code(Arguments... arguments) {
  if (LateHandlers::depth == 0) return (unwrapped.*kInHost)(arguments...);
  const std::size_t before = noted.size();
  const int result = (unwrapped.*kInHost)(arguments...);
  return result == MPI_SUCCESS && noted.size() > before ? noted.back().code : result;
}

template <auto kInHost, typename Result, typename... Arguments>
void wrap(Result (*&function)(Arguments...), std::string_view name) {
  if constexpr (std::is_same_v<Result, int>) {
    if (function != nullptr && !name.ends_with("_call_errhandler")) function = with_error_code<kInHost, Arguments...>;
  }
}

}  // namespace

void LateHandlers::prepare() {
  if (!host::is_newer_mpich()) return;
  unwrapped = api;
#define EXPORTED(name, arguments) wrap<&host::Api::name>(api.name, #name);
#include "host/functions.def"
  host::relay = api;
}

void LateHandlers::call_noted() {
  is_counted_ = false;
  --depth;
  for (const Noted& one : std::exchange(noted, {})) one.call();
}

int own::Comm_create_errhandler(Handler* handler, MPI_Errhandler* made) {
  return api.Comm_create_errhandler(stand_in_for(handler), made);
}

int own::Win_create_errhandler(Handler* handler, MPI_Errhandler* made) {
  return api.Win_create_errhandler(stand_in_for(handler), made);
}

int own::Comm_call_errhandler(MPI_Comm comm, int code) { return api.Comm_call_errhandler(comm, code); }

int own::Win_call_errhandler(MPI_Win window, int code) { return api.Win_call_errhandler(window, code); }

#define EXPORT_CREATOR(name)                                                                                \
  extern "C" [[gnu::visibility("default")]] int P##name(StatefulHandler* handler, StateDestructor* destroy, \
                                                        void* state, MPI_Errhandler* made) {                \
    return create_stateful("P" #name, handler, destroy, state, made);                                       \
  }                                                                                                         \
  extern "C" [[gnu::visibility("default"), gnu::weak, gnu::alias("P" #name)]] int name(                     \
      StatefulHandler*, StateDestructor*, void*, MPI_Errhandler*);
EXPORT_CREATOR(MPIX_Comm_create_errhandler_x)
EXPORT_CREATOR(MPIX_Win_create_errhandler_x)

}  // namespace fairlead::interpose
