#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "base/clock.h"
#include "host/job_settings.h"
#include "host/machine.h"
#include "host/plugin_set.h"
#include "host/runtime.h"
#include "select/observer.h"

namespace fairlead::host {

/// Fairlead's life in one rank, from the end of the host's MPI_Init to the start of its MPI_Finalize.
class Job {
 public:
  enum class Costs : std::uint8_t {
    kBestKnown,  ///< From a profile, or else measured now.
    kStated,     ///< The transports' own, for a job that is going to measure for itself.
  };

  /// Collective. Sets `runtime`, unless Fairlead is disabled.
  explicit Job(Costs costs = Costs::kBestKnown);

  const Circle& world() const { return agreed_.world; }
  const Machine& machine() const { return machine_; }

  bool is_observed() const { return !agreed_.settings.report.empty(); }

  /// Collective. Waits until nothing is in flight, writes the report, and clears `runtime`.
  void end(std::vector<CallTime> calls);

 private:
  void start_runtime(const Circle& node, Costs costs);
  void find_costs(const Circle& node);
  void drain();
  void publish(const RankRecord& record);

  JobSettings agreed_;
  bool spawned_ = false;
  Machine machine_;
  std::optional<PluginSet> plugins_;
  std::unique_ptr<Runtime> runtime_;
  Clock::time_point start_;
};

}  // namespace fairlead::host
