#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <map>
#include <vector>

#include "datatype/buffer.h"
#include "engine/config.h"
#include "engine/rails.h"
#include "select/observer.h"
#include "select/pricing.h"
#include "select/selector.h"

namespace fairlead {

/// A class of peer: all that routes depend on. Bit N stands for rail N.
struct Reach {
  bool on_node = false;
  std::uint32_t rails = 0;
  std::uint32_t refusing_reads = 0;

  auto operator<=>(const Reach&) const = default;
};

/// The route of every message to one class of peer, worked out ahead.
class RouteTable {
 public:
  const Route& choose(const Buffer& buffer) const {
    const Range* range = ranges_[buffer.memory][buffer.layout == nullptr].data();
    while (buffer.bytes > range->up_to) ++range;
    return range->route;
  }

  /// Where answers to the peer's messages go.
  std::uint8_t quickest_rail() const { return ranges_[FAIRLEAD_MEMORY_HOST][1].front().route.rail; }

 private:
  friend class Router;
  std::array<std::array<std::vector<Range>, 2>, FAIRLEAD_MEMORY_CXL + 1> ranges_;
};

/// Prices the routes that the rails offer, and has the selector choose among them.
class Router {
 public:
  Router(const EngineConfig& config, Rails& rails) : config_(config), rails_(rails) {}

  std::vector<Candidate> candidates(const Reach& reach, const Situation& situation) const;
  static Situation situation(bool on_node, fairlead_memory_kind memory, bool contiguous) {
    return situation_of(on_node, memory, contiguous);
  }
  RouteName name_of(const Route& route) const;

  /// The table lives as long as the router. `reach` has at least one rail.
  const RouteTable& table_for(const Reach& reach);

  /// Replaces the starting costs of on- or off-node routes, in every table. A route's samples come in rising size.
  void learn(bool on_node, std::vector<Measurement> measurements);

  /// For contiguous host memory, and each class of peer met so far.
  std::vector<Decision> decisions() const;

 private:
  std::vector<Range> plan(const Reach& reach, const Situation& situation) const;
  void fill(RouteTable& table, const Reach& reach);

  const EngineConfig& config_;
  Rails& rails_;
  std::map<Reach, RouteTable> tables_;
  std::array<std::vector<Measurement>, 2> measured_;  ///< Off node, on node.
};

}  // namespace fairlead
