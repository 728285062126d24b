#pragma once

#include <string>

#include "bench/results.h"

namespace fairlead::bench {

struct Quantity {
  const char* unit;
  double (*of)(const Point& point);
};

/// An SVG of a line for each series against the size, on logarithmic axes. The table has at least one point.
std::string plot(const Table& table, const Quantity& quantity, const std::string& caption);

}  // namespace fairlead::bench
