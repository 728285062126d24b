#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace fairlead {

inline constexpr std::size_t kMaxGreetingBytes = std::size_t{64} << 10;

/// How to connect to one of a rank's rails. A greeting is a list of these.
struct Address {
  std::string_view transport;
  std::string_view bytes;
};

std::string encode_greeting(const std::vector<Address>& addresses);

/// The addresses point into `greeting`. Nothing if it is malformed.
std::optional<std::vector<Address>> decode_greeting(std::string_view greeting);

}  // namespace fairlead
