#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "base/clock.h"
#include "host/job_settings.h"
#include "host/machine.h"
#include "host/observers.h"
#include "host/plugin_set.h"
#include "host/runtime.h"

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

  /// Null unless a report or a trace is asked for.
  Observers* observers() { return observers_.get(); }

  /// Collective. Waits until nothing is in flight, writes the report, and clears `runtime`.
  void end();

 private:
  void start_runtime(const Circle& node, Costs costs);
  void find_costs(const Circle& node);
  void drain();

  Clock::time_point began_ = Clock::now();
  JobSettings agreed_;
  std::unique_ptr<Observers> observers_;
  Machine machine_;
  std::optional<PluginSet> plugins_;
  std::unique_ptr<Runtime> runtime_;
};

}  // namespace fairlead::host
