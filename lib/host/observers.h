#pragma once

#include <atomic>
#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "base/ticks.h"
#include "host/job_settings.h"
#include "host/late_senders.h"
#include "host/machine.h"
#include "select/observer.h"

namespace fairlead::host {

struct Runtime;

/// The observer plugins that the settings ask for, and the records that they get.
class Observers {
 public:
  /// Adds what the MPI calls tell: their times count from `origin`.
  using CallSource = std::function<void(RankRecord& record, const TickScale& scale, Clock::time_point origin)>;

  static bool are_wanted(const Settings& settings) { return !settings.report.empty() || !settings.trace.empty(); }

  /// `agreed` outlives it.
  explicit Observers(const JobSettings& agreed);

  WaitWatcher& watcher() { return late_senders_; }
  /// How many calls this rank keeps for the timeline.
  std::size_t calls_to_keep() const;

  /// Collective, as MPI_Init ends. `runtime` is null if all calls go to the host.
  void start(Runtime* runtime, const Machine& machine, const Circle& node, Clock::time_point began);
  void take_calls_from(CallSource source) { call_source_ = std::move(source); }

  /// As MPI_Finalize begins.
  void stop_clock() { elapsed_ = since(start_); }
  /// Once nothing is in flight, while the runtime still exists.
  RankRecord final_record();
  /// Collective. Rank 0 writes the files.
  void publish(const RankRecord& record) const;

  /// For a job that will not reach MPI_Finalize: writes what this rank knows, unless another has done so. It calls no
  /// MPI, takes no lock and reads only what never moves, so the other threads may be stopped anywhere.
  void publish_alone(const std::string& ended_by);

 private:
  struct Output {
    std::string name;
    std::string path;
    Loaded<ObserverTable> plugin;
    std::filesystem::file_time_type last_written;  ///< By an earlier job.
  };

  void add_output(const std::string& name, const std::string& pattern, bool spawned);
  RankRecord steady_record(Seconds elapsed) const;

  const JobSettings& agreed_;
  TickScale scale_;
  LateSenders late_senders_;
  CallSource call_source_;
  std::vector<Output> outputs_;
  Runtime* runtime_ = nullptr;
  JobRecord job_;
  std::string host_;
  Clock::time_point origin_;
  Clock::time_point start_;
  Seconds start_up_{};
  Seconds elapsed_{};
  std::atomic_flag is_ending_;
};

}  // namespace fairlead::host
