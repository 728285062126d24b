#pragma once

#include <optional>
#include <string>
#include <vector>

#include "report/page.h"

namespace fairlead::report {

struct Comparison {
  /// Times are means over ranks.
  struct Change {
    std::string function;
    std::uint64_t calls_before = 0;
    std::uint64_t calls_after = 0;
    double seconds_before = 0;
    double seconds_after = 0;

    double saved() const { return seconds_before - seconds_after; }
  };

  const Run& before;
  const Run& after;
  std::vector<Change> changes;         ///< The largest first.
  std::vector<std::string> obstacles;  ///< Why the two are not comparable.
  std::optional<double> speed_up;      ///< If they are.
};

/// If Fairlead was off in just one of the two, that one is `before`. Otherwise the first is.
Comparison compare(const Run& first, const Run& second);

Page page_of(const Comparison& comparison);

}  // namespace fairlead::report
