#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstring>

namespace fairlead::cxl {

/// Whether the pool itself holds only zeros there, whatever this host's cache remembers.
bool holds_only_zeros(const std::byte* start, std::size_t bytes, const auto& rule) {
  static constexpr std::array<std::byte, 4096> kZeros{};
  rule.invalidate(start, bytes);
  rule.fence();
  for (std::size_t at = 0; at < bytes; at += kZeros.size()) {
    if (std::memcmp(start + at, kZeros.data(), std::min(kZeros.size(), bytes - at)) != 0) return false;
  }
  return true;
}

}  // namespace fairlead::cxl
