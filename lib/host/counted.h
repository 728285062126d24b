#pragma once

#include <type_traits>
#include <utility>

#include "host/api.h"

namespace fairlead::host {

/// Calls a function of `relay`, in its large-count form only if a count needs that: not every host of an ABI has it.
template <auto kUsual, auto kWidest>
struct CountedRelay {
  template <typename... Arguments>
  int operator()(Arguments... arguments) const {
    return call(relay.*kUsual, arguments...);
  }

 private:
  template <typename Parameter>
  static bool fits([[maybe_unused]] auto argument) {
    if constexpr (std::is_integral_v<Parameter>) return std::in_range<Parameter>(argument);
    return true;
  }

  template <typename... Parameters, typename... Arguments>
  static int call(int (*usual)(Parameters...), Arguments... arguments) {
    if ((fits<Parameters>(arguments) && ...)) return usual(static_cast<Parameters>(arguments)...);
    return (relay.*kWidest)(arguments...);
  }
};

}  // namespace fairlead::host

// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define COUNTED_RELAY(name) (host::CountedRelay<&host::Api::name, &host::Api::FAIRLEAD_WIDEST(name)>{})
