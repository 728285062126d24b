#pragma once

#include <cstddef>
#include <string>

#include "base/clock.h"

// Quantities for people to read.
namespace fairlead::explain {

/// Exact: in the largest unit that divides it.
std::string size_text(std::size_t bytes);
std::string time_text(Seconds time);
std::string speed_text(double bytes_per_second);

}  // namespace fairlead::explain
