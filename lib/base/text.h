#pragma once

#include <string>
#include <type_traits>

namespace fairlead {

/// Joins strings and integers. Unlike a stream, it ignores the program's locale.
template <typename... Parts>
std::string concat(const Parts&... parts) {
  std::string text;
  const auto append = [&text]<typename Part>(const Part& part) {
    static_assert(!std::is_floating_point_v<Part>, "a string would take it for a character");
    if constexpr (std::is_integral_v<Part> && !std::is_same_v<Part, char>) {
      text += std::to_string(part);
    } else {
      text += part;
    }
  };
  (append(parts), ...);
  return text;
}

}  // namespace fairlead
