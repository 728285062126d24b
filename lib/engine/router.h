#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "datatype/buffer.h"
#include "engine/config.h"
#include "engine/gpu_site.h"
#include "engine/rails.h"
#include "select/pricing.h"
#include "select/records.h"
#include "select/selector.h"

namespace fairlead {

class Learner;

/// A class of peer: all that routes depend on. Bit N stands for rail N.
struct Reach {
  bool on_node = false;
  std::uint32_t rails = 0;
  std::uint32_t refusing_reads = 0;

  auto operator<=>(const Reach&) const = default;  // NOLINT(modernize-use-nullptr): clang-tidy 14 sees a pointer.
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

  /// The best rail for a long run of fragments.
  std::uint8_t bulk_rail() const { return bulk_rail_; }

  /// Whether large messages have a choice of rails to learn about.
  bool is_contested() const { return learner_ != nullptr; }

 private:
  friend class Router;
  std::array<std::array<std::vector<Range>, 2>, FAIRLEAD_MEMORY_CXL + 1> ranges_;
  std::shared_ptr<Learner> learner_;
  std::uint8_t bulk_rail_ = 0;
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
  /// What large messages on this rail are priced at.
  double bytes_per_second(bool on_node, const Rail& rail) const;
  /// Of the quickest route that a measurement or a profile has priced, whether or not a peer has been met.
  std::optional<Seconds> best_measured_time(bool on_node, std::size_t bytes) const;

  bool has_binding_routes() const { return config_.selector->is_binding(); }

  /// The table lives as long as the router. `reach` has at least one rail.
  const RouteTable& table_for(const Reach& reach);

  /// Replaces the starting costs of on- or off-node routes, in every table. A route's samples come in rising size.
  /// `profile` names the file that they are from, if any.
  void learn(bool on_node, std::vector<Measurement> measurements, std::string profile = {});

  /// Routes for GPU memory go by the first GPU that the rank uses, which may appear at any time.
  bool has_met_gpu() const { return gpu_.has_value(); }
  void meet_gpu(const fairlead_gpu_info& gpu, const void* address);

  /// Leaves hot only the rails that some table uses.
  void cool();

  /// A large send of contiguous host memory, to a peer whose table is contested.
  struct Transfer {
    Reach reach;
    Route route;
    std::size_t bytes = 0;
  };
  /// Whether to time it, as one of `turn` like it. Its route may become a rival's that is due for a try.
  bool plan_timing(Transfer& transfer, unsigned turn);
  /// With no `time` if that says little of the path. The peer's table may change.
  void observe(const Transfer& transfer, std::optional<Seconds> time);

  /// For contiguous host memory, and each class of peer met so far.
  std::vector<Decision> decisions() const;

 private:
  std::vector<Offer> offers(const Reach& reach, const Situation& situation) const;
  std::vector<Candidate> starting_candidates(std::span<const Offer> offers, const Situation& situation) const;
  std::vector<Range> select(const Situation& situation, const std::vector<Candidate>& open) const;
  std::vector<Range> plan(const Reach& reach, const Situation& situation) const;
  std::shared_ptr<Learner> learner_for(const Reach& reach) const;
  void restart(RouteTable& table, const Reach& reach);
  void fill(RouteTable& table, const Reach& reach);

  const EngineConfig& config_;
  Rails& rails_;
  std::map<Reach, RouteTable> tables_;
  std::array<std::vector<Measurement>, 2> measured_;  ///< Off node, on node.
  std::array<std::string, 2> profiles_;
  std::optional<GpuSite> gpu_;
};

}  // namespace fairlead
