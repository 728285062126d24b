#pragma once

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
  /// Collective. Sets `runtime`, unless Fairlead is disabled.
  Job();

  bool is_observed() const { return !agreed_.settings.report.empty(); }

  /// Collective. Waits until nothing is in flight, writes the report, and clears `runtime`.
  void end(std::vector<CallTime> calls);

 private:
  void start_runtime(const Circle& node);
  void measure(const Circle& node);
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
