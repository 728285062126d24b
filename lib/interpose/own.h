#pragma once

#include <mutex>
#include <type_traits>

#include "host/api.h"
#include "host/counted.h"
#include "host/failure.h"
#include "host/progress.h"
#include "host/runtime.h"
#include "host/status.h"

namespace fairlead::interpose {

using host::api;
using host::Communicator;
using host::Count;
using host::fail;
using host::InHost;
using host::relay;
using host::Request;
using host::Requests;
using host::require;
using host::runtime;

class Guard : std::lock_guard<Lock> {
 public:
  Guard() : lock_guard(runtime->lock) {}
};

/// Gives the engine a turn, for a program that polls only the host.
inline void move_engine() {
  const Guard guard;
  runtime->progress();
}

/// Fairlead's versions of MPI's functions. They report errors by throwing a host::Failure.
namespace own {
// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define OWN(name, arguments) std::remove_pointer_t<decltype(host::Api::name)> name;
// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define COUNTED(name, arguments) std::remove_pointer_t<decltype(host::Api::FAIRLEAD_WIDEST(name))> name;
#include "host/functions.def"
}  // namespace own

}  // namespace fairlead::interpose
