#pragma once

#include <cstdint>
#include <random>

namespace fairlead {

/// Never 0.
inline std::uint64_t random_nonce() {
  std::random_device source;
  return std::uniform_int_distribution<std::uint64_t>(1)(source);
}

}  // namespace fairlead
