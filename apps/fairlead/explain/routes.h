#pragma once

#include <optional>

#include "explain/answer.h"
#include "select/route_planner.h"

namespace fairlead::explain {

struct MessageQuestion {
  topology::DeviceId from = 0;
  topology::DeviceId to = 0;
  std::optional<std::size_t> bytes;
  bool contiguous = true;
};

/// Throws Error with every transport's reason, if the plan has no route.
void require_route(const topology::Graph& graph, topology::DeviceId from, topology::DeviceId to, const RoutePlan& plan);

Answer explain_message(const topology::Graph& graph, const RouteTerms& terms, const MessageQuestion& question);

}  // namespace fairlead::explain
