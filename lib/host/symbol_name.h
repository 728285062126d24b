#pragma once

#include <algorithm>
#include <cstddef>

namespace fairlead::host {

/// A string that can be a template's argument.
template <std::size_t N>
struct SymbolName {
  char text[N];
  constexpr SymbolName(const char (&name)[N]) : text() { std::copy_n(name, N, text); }
};

}  // namespace fairlead::host
