#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "select/selector.h"

namespace fairlead::rules {

/// Which messages a rule is about. What is unset does not matter.
struct Condition {
  std::size_t least_bytes = 0;
  std::size_t most_bytes = SIZE_MAX;
  std::optional<bool> on_node;
  std::optional<bool> contiguous;
  std::optional<fairlead_memory_kind> memory;

  bool holds(const Situation& situation, std::size_t bytes) const;
};

/// Which routes a rule forces. What is unset is left to the costs.
struct Target {
  std::string transport;
  std::string device;
  std::optional<Protocol> protocol;

  bool admits(const Candidate& candidate) const;
};

struct Rule {
  Condition condition;
  Target target;
};

/// Reads `CONDITION... -> ROUTE`. Throws Error for a mistake, or for a transport that is not among `transports`.
Rule parse_rule(std::string_view text, const std::vector<std::string>& transports);

}  // namespace fairlead::rules
