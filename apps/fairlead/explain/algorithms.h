#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "base/settings.h"
#include "collective/shape.h"
#include "explain/answer.h"
#include "select/route_planner.h"

namespace fairlead::explain {

struct CollectiveQuestion {
  collective::Collective collective = collective::Collective::kAllreduce;
  bool on_gpus = false;
  std::vector<topology::DeviceId> places;  ///< Each rank's endpoint.
  std::optional<std::size_t> bytes;
};

/// Throws Error that lists those which can be explained.
collective::Collective collective_named(std::string_view text);

/// A reduction is taken to be a floating-point sum.
Answer explain_collective(const topology::Graph& graph, const RouteTerms& terms, const Settings& settings,
                          const CollectiveQuestion& question);

}  // namespace fairlead::explain
