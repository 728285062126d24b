#pragma once

#include <array>
#include <cstdint>

#include "select/cost.h"
#include "select/route.h"

namespace fairlead {

/// Names a route in a way that every rank understands.
struct RouteName {
  std::array<char, 32> transport{};
  std::uint32_t ordinal = 0;
  std::uint32_t fragment_bytes = 0;
  Protocol protocol = Protocol::kCopy;

  bool operator==(const RouteName&) const = default;
};

struct Measurement {
  RouteName route;
  Sample sample;
};

}  // namespace fairlead
