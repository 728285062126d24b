#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "fairlead/plugin.h"
#include "select/cost.h"
#include "select/route.h"

namespace fairlead {

struct Settings;

/// What the messages that share a route table have in common.
struct Situation {
  bool on_node = false;
  fairlead_memory_kind memory = FAIRLEAD_MEMORY_HOST;
  bool contiguous = true;
  /// Programs count on sends up to this size not waiting for their receive.
  std::size_t buffered_bytes = 0;
};

/// A route that is open in some situation, with its price.
struct Candidate {
  Route route;
  std::string transport;
  std::string device;
  std::size_t max_bytes = SIZE_MAX;
  CostCurve cost;
};

/// Messages above the previous range's `up_to`, and up to this one's, take `route`.
struct Range {
  std::size_t up_to = SIZE_MAX;
  Route route;

  bool operator==(const Range&) const = default;
};

/// Decides ahead which route each size of message takes.
class Selector {
 public:
  virtual ~Selector() = default;

  /// Ranges in rising order, the last up to SIZE_MAX. At least one candidate takes every size.
  virtual std::vector<Range> plan(const Situation& situation, std::span<const Candidate> candidates) const = 0;

  /// Whether a message must keep its protocol even when another would be quicker just then.
  virtual bool is_binding() const { return false; }
};

/// The table of a selector plugin.
struct SelectorTable {
  std::size_t size;
  const char* version;  ///< C++ types cross here, so it must equal FAIRLEAD_VERSION.
  /// Null and a reason if the settings are wrong. `transports` names those that the job could use.
  std::unique_ptr<Selector> (*create)(const Settings& settings, const std::vector<std::string>& transports,
                                      fairlead_reason* why);
};

}  // namespace fairlead
