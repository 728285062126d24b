#pragma once

#include <cstddef>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"

namespace fairlead::topology {

inline constexpr std::size_t kLongestName = 64;

/// A fault at a line of a description.
class Mistake : public Error {
 public:
  template <typename... Parts>
  explicit Mistake(std::size_t at, const Parts&... parts) : Error(concat(parts...)), line(at) {}

  std::size_t line;
};

/// In lower case, with underscores for hyphens and spaces: the form in which names are compared.
std::string plain_name(std::string_view typed);

/// For the end of a message: the choices, or the nearest if they are many.
std::string suggestion(std::string_view typed, const std::vector<std::string>& choices);

/// A TOML value. Asking for what it is not throws Mistake.
struct Value {
  enum class Shape { scalar, list, table };

  Shape shape = Shape::scalar;
  std::size_t line = 1;
  std::string key{};           ///< As a plain name. A list's items have the list's.
  std::string scalar{};        ///< Numbers too: "8" is as good as 8.
  std::vector<Value> items{};  ///< In the file's order.

  const std::string& text() const;
  unsigned count(std::size_t most) const;
  const std::vector<Value>& list() const;
  const std::vector<Value>& table() const;

  const Value* find(std::string_view name) const;
  const Value& at(std::string_view name) const;
  void allow_only(std::initializer_list<std::string_view> names) const;
};

/// Throws Mistake.
Value parse_toml(std::string_view text);

}  // namespace fairlead::topology
