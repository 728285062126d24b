#include "interpose/tables.h"

#include <dlfcn.h>

#include <memory>
#include <new>
#include <tuple>
#include <utility>

#include "base/error.h"
#include "interpose/begin.h"
#include "interpose/groups.h"
#include "interpose/late_handlers.h"
#include "interpose/own.h"
#include "interpose/transfers.h"

namespace fairlead::interpose {
namespace {

constexpr Descent descent_in(Function maker) {
  using enum Function;
  if (maker == Comm_dup || maker == Comm_dup_with_info) return Descent::kDuplicate;
  const bool joins = maker == Intercomm_create || maker == Comm_accept || maker == Comm_connect;
  return joins ? Descent::kTwoParents : Descent::kOneParent;
}

/// The forms that a function can take, for one signature.
template <Function kFunction, auto kInHost, typename Signature = std::remove_reference_t<decltype(api.*kInHost)>>
struct Forms;

template <Function kFunction, auto kInHost, typename Result, typename... Arguments>
struct Forms<kFunction, kInHost, Result (*)(Arguments...)> {
  static constexpr std::size_t kArguments = sizeof...(Arguments);

  template <std::size_t kIndex>
  static auto pick(Arguments... arguments) {
    return std::get<kIndex>(std::tuple(arguments...));
  }

  /// Exceptions that the program's own callbacks throw pass through, as they do through the host.
  template <auto kOwn>
  static Result guarded(Arguments... arguments) {
    if constexpr (!std::is_same_v<Result, int>) {
      return kOwn(arguments...);
    } else {
      LateHandlers handlers;
      try {
        return handlers.conclude(kOwn(arguments...));
      } catch (const host::Failure& failure) {
        return handlers.conclude(host::raise(name_of(kFunction), failure));
      } catch (const std::bad_alloc&) {
        fatal(concat(name_of(kFunction), ": out of memory"));
      }
    }
  }

  static int relayed(Arguments... arguments) { return (relay.*kInHost)(arguments...); }

  static int waiting(Arguments... arguments) {
    const InHost in_host;
    return relayed(arguments...);
  }

  /// Programs poll with these, and the call may end too soon for anything else to move the engine.
  static int hooked(Arguments... arguments) {
    move_engine();
    return waiting(arguments...);
  }

  template <std::size_t kHandle>
  static int fenced(Arguments... arguments) {
    fence(pick<kHandle>(arguments...));
    return waiting(arguments...);
  }

  template <auto kBegin>
  static int collective(Arguments... arguments) {
    if (const Guard guard; Communicator* on = runtime->communicators.owned(pick<kArguments - 1>(arguments...))) {
      const host::CommunicatorRef communicator = on;
      if (CollectiveCall call(*on); kBegin(call, arguments...)) {
        runtime->wait_until([&] { return call.run.done; });
        if (call.run.truncated) throw collective_truncation(*on);
        return MPI_SUCCESS;
      }
    }
    require_communicator(pick<kArguments - 1>(arguments...));
    return fenced<kArguments - 1>(arguments...);
  }

  template <auto kBegin>
  static int nonblocking(Arguments... arguments) {
    if (const Guard guard; Communicator* on = runtime->communicators.owned(pick<kArguments - 2>(arguments...))) {
      MPI_Request* handle = pick<kArguments - 1>(arguments...);
      require(handle, "request", on->errors.comm, MPI_ERR_REQUEST);
      auto call = std::make_unique<CollectiveCall>(*on);
      const auto begin = [&]<std::size_t... kIndex>(std::index_sequence<kIndex...>) {
        return kBegin(*call, pick<kIndex>(arguments...)...);
      };
      if (begin(std::make_index_sequence<kArguments - 1>())) {
        *handle = runtime->requests.handle_for(std::move(call), *on);
        return MPI_SUCCESS;
      }
    }
    require_communicator(pick<kArguments - 2>(arguments...));
    return (relay.*kInHost)(arguments...);
  }

  /// What the host makes for itself stays its own, since it uses that from within its progress loop.
  template <std::size_t kParent, std::size_t kMade>
  static int makes_comm(Arguments... arguments) {
    const bool for_host = host::is_host_code(maker_address());
    const int result = fenced<kParent>(arguments...);
    if (result != MPI_SUCCESS) return result;
    if (for_host) {
      disown(*pick<kMade>(arguments...));
    } else {
      adopt(*pick<kMade>(arguments...), pick<kParent>(arguments...), descent_in(kFunction));
    }
    return result;
  }

  template <std::size_t kParent, std::size_t kMade>
  static int makes_object(Arguments... arguments) {
    const std::uint64_t id = fence_with_id(pick<kParent>(arguments...));
    const int result = waiting(arguments...);
    if (result == MPI_SUCCESS) adopt_object(*pick<kMade>(arguments...), pick<kParent>(arguments...), id);
    return result;
  }
};

#define FORMS(name) Forms<Function::name, &host::Api::name>

#define EXPORTED(name, arguments) static_assert(FORMS(name)::kArguments == (arguments));
#include "host/functions.def"

template <typename Pointer>
Target target(Pointer function) {
  return reinterpret_cast<Target>(function);
}

/// A library serves several versions of its host, so it exports functions that this one may lack.
Table within_host(Table table) {
  const std::array<bool, kFunctionCount> is_there = {
#define EXPORTED(name, arguments) api.name != nullptr,
#include "host/functions.def"
  };
  for (std::size_t index = 0; index < kFunctionCount; ++index) {
    if (!is_there[index]) table[index] = refusal_of(static_cast<Function>(index));
  }
  return table;
}

}  // namespace

Table host_table() {
  return within_host({
#define EXPORTED(name, arguments) target(api.name),
#include "host/functions.def"
  });
}

Table starting_table() {
  Table table = host_table();
  table[static_cast<std::size_t>(Function::Init)] = target(&own::Init);
  table[static_cast<std::size_t>(Function::Init_thread)] = target(&own::Init_thread);
  table[static_cast<std::size_t>(Function::Session_init)] = target(&own::Session_init);
  return within_host(table);
}

Table table_of_library(void* library) {
  Table table = host_table();
  for (std::size_t index = 0; index < kFunctionCount; ++index) {
    void* function = dlsym(library, concat('P', kFunctionNames[index]).c_str());
    if (function != nullptr) table[index] = reinterpret_cast<Target>(function);
  }
  return table;
}

Table running_table() {
#define GUARDED(name, ...) target(&FORMS(name)::guarded<__VA_ARGS__>),
  return within_host({
#define OWN(name, arguments) GUARDED(name, own::name)
#define COLLECTIVE(name, arguments) GUARDED(name, FORMS(name)::collective<begin::name>)
#define NONBLOCKING(name, arguments, blocking) GUARDED(name, FORMS(name)::nonblocking<begin::blocking>)
#define FENCED(name, arguments, handle) GUARDED(name, FORMS(name)::fenced<handle>)
#define COUNTED(name, arguments) OWN(name, arguments)
#define LARGE(name, arguments, usual) GUARDED(name, own::usual)
#define LARGE_COLLECTIVE(name, arguments, usual) GUARDED(name, FORMS(name)::collective<begin::usual>)
#define HOOKED(name, arguments) GUARDED(name, FORMS(name)::hooked)
#define RELAYED(name, arguments) GUARDED(name, FORMS(name)::waiting)
#define RELAYED_LOCAL(name, arguments) GUARDED(name, FORMS(name)::relayed)
#define PERSISTENT_FORM(name, arguments, collective) RELAYED(name, arguments)
#define MAKES_COMM(name, arguments, parent, made) GUARDED(name, FORMS(name)::makes_comm<parent, made>)
#define MAKES_OBJECT(name, arguments, parent, made) GUARDED(name, FORMS(name)::makes_object<parent, made>)
#include "host/functions.def"
  });
}

}  // namespace fairlead::interpose
