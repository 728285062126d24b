#pragma once

#include <cstddef>

#include "base/clock.h"

namespace fairlead {

/// Time to move a message over one link or route.
struct Cost {
  Seconds fixed{};
  Seconds per_byte{};

  constexpr Seconds at(std::size_t bytes) const { return fixed + per_byte * static_cast<double>(bytes); }
};

}  // namespace fairlead
