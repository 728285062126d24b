#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "base/clock.h"
#include "engine/operation.h"
#include "engine/rails.h"
#include "engine/router.h"

namespace fairlead {

/// A pipelined copy moves only while its sender is in an MPI call. This notices when a sender has gone off to compute,
/// and starts a direct read of the rest.
class Relief {
 public:
  Relief(const EngineConfig& config, Router& router) : config_(config), router_(router) {}

  /// `is_far` says that the two cores share no cache.
  void watch(Receive& receive, const Rail& rail, fairlead_connection* connection, std::span<const std::byte> key,
             bool is_far);
  void forget(Receive& receive);
  bool is_watching() const { return !copies_.empty(); }

  /// After each poll. Returns how many reads it has started.
  std::size_t look(bool something_moved);

 private:
  struct Copy {
    Receive* receive;
    const Rail* rail;
    fairlead_connection* connection;
    Seconds patience;
    std::vector<std::byte> key;
  };

  const EngineConfig& config_;
  Router& router_;
  std::vector<Copy> copies_;
  std::optional<Clock::time_point> idle_since_;
  double bytes_per_second_ = 0;
};

}  // namespace fairlead
