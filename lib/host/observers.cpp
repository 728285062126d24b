#include "host/observers.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>

#include "base/error.h"
#include "base/process.h"
#include "base/warning_log.h"
#include "host/runtime.h"

namespace fairlead::host {
namespace {

namespace fs = std::filesystem;

std::string job_id() {
  // Each step of a Slurm job is an MPI job, and would otherwise overwrite the others' files.
  const char *job = std::getenv("SLURM_JOB_ID"), *step = std::getenv("SLURM_STEP_ID");
  if (job != nullptr && step != nullptr && *job != '\0' && *step != '\0') return concat(job, ".", step);
  for (const char* name : {"SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID", "OMPI_MCA_ess_base_jobid"}) {
    if (const char* id = std::getenv(name); id != nullptr && *id != '\0') return id;
  }
  return std::to_string(getpid());
}

/// `pattern` with the job's id for each %j, and % for each %%.
std::string expand_path(std::string_view pattern, std::string_view id) {
  std::string path;
  while (!pattern.empty()) {
    const bool is_id = pattern.starts_with("%j");
    path += is_id ? id : pattern.substr(0, 1);
    pattern.remove_prefix(is_id || pattern.starts_with("%%") ? 2 : 1);
  }
  return path;
}

/// The earliest time there is, for anything but a file.
fs::file_time_type time_written(const std::string& path) {
  std::error_code none;
  return fs::is_regular_file(path, none) ? fs::last_write_time(path, none) : fs::file_time_type::min();
}

/// The ranks of a node share a clock, unless containers part them. Nodes agree as closely as a barrier ends.
Clock::time_point common_moment(const Circle& world, const Circle& node) {
  world.barrier();
  const Clock::time_point own = Clock::now();
  const Clock::time_point shared = node.roots(own);
  return std::chrono::abs(shared - own) < Seconds(1) && shared <= Clock::now() ? shared : own;
}

TickScale scale_of_best_source() {
  Ticks::choose_source();
  return {};
}

}  // namespace

Observers::Observers(const JobSettings& agreed)
    : agreed_(agreed), scale_(scale_of_best_source()), late_senders_(agreed.world.size()), host_(host_name()) {
  job_.id = job_id();
  agreed.world.broadcast(job_.id);
  job_.program = program_invocation_short_name;
  job_.host_mpi = library_version();
  job_.ranks = agreed.world.size();
  MPI_Comm parent = MPI_COMM_NULL;
  api.Comm_get_parent(&parent);
  add_output("report", agreed.settings.report, parent != MPI_COMM_NULL);
  add_output("trace", agreed.settings.trace, parent != MPI_COMM_NULL);
}

void Observers::add_output(const std::string& name, const std::string& pattern, bool spawned) {
  if (pattern.empty()) return;
  std::string path = expand_path(pattern, job_.id);
  // A spawned job has its parent's settings, and must not replace its parent's files.
  if (spawned && !path.starts_with("/dev/")) path += concat(".spawned-", agreed_.world.roots(getpid()));
  if (!outputs_.empty() && outputs_.front().path == path && !path.starts_with("/dev/")) {
    path += ".trace";
    if (agreed_.world.rank() == 0)
      warn(concat("FAIRLEAD_REPORT and FAIRLEAD_TRACE name one file; the trace goes to ", path));
  }
  const fs::file_time_type written =
      agreed_.world.roots(agreed_.world.rank() == 0 ? time_written(path) : fs::file_time_type());
  outputs_.push_back({name, path, agreed_.loader.load_private<ObserverTable>(FAIRLEAD_PLUGIN_OBSERVER, name), written});
}

std::size_t Observers::calls_to_keep() const {
  const Settings& settings = agreed_.settings;
  return settings.trace.empty() ? 0 : std::max<std::size_t>(settings.trace_calls / job_.ranks, 1);
}

void Observers::start(Runtime* runtime, const Machine& machine, const Circle& node, Clock::time_point began) {
  runtime_ = runtime;
  job_.nodes = machine.nodes();
  job_.ranks_per_core = machine.ranks_per_core;
  job_.left_to_host = runtime == nullptr;
  origin_ = common_moment(agreed_.world, node);
  late_senders_.start(scale_.per_tick());
  start_ = Clock::now();
  start_up_ = start_ - began;
}

RankRecord Observers::steady_record(Seconds elapsed) const {
  RankRecord record;
  record.rank = agreed_.world.rank();
  record.ranks = job_.ranks;
  record.host = host_;
  record.start_up = start_up_;
  record.elapsed = elapsed;
  record.late_senders = late_senders_.totals(scale_.per_tick());
  record.fallbacks = warnings_given();
  if (call_source_) call_source_(record, scale_, origin_);
  if (runtime_ != nullptr) {
    record.traffic = runtime_->engine.traffic();
    record.sizes = runtime_->engine.message_sizes();
  }
  return record;
}

RankRecord Observers::final_record() {
  is_ending_.test_and_set();
  RankRecord record = steady_record(elapsed_);
  if (runtime_ == nullptr) return record;
  Engine& engine = runtime_->engine;
  record.peers = engine.traffic_by_peer();
  record.failovers = engine.failovers();
  record.collectives = runtime_->collective_calls();
  record.decisions = engine.router().decisions();
  std::ranges::move(engine.fallbacks(), std::back_inserter(record.fallbacks));
  return record;
}

void Observers::publish(const RankRecord& record) const {
  for (const auto& [name, path, plugin, last_written] : outputs_) {
    const auto summaries = agreed_.world.gather(plugin.table ? plugin.table->summarize(record) : "");
    if (record.rank != 0) continue;
    if (!plugin.table) {
      warn(concat("cannot write the ", name, " ", path, ": ", plugin.problem));
      continue;
    }
    if (!plugin.problem.empty()) warn(concat(plugin.problem, "; using ", plugin.path));
    plugin.table->publish(path, agreed_.settings, job_, summaries);
  }
}

void Observers::publish_alone(const std::string& ended_by) {
  if (is_ending_.test_and_set()) return;
  const RankRecord record = steady_record(since(start_));
  JobRecord job = job_;
  job.ended_by = ended_by;
  for (const auto& [name, path, plugin, last_written] : outputs_) {
    // The first rank to write knows best what went wrong: the others are only being stopped.
    if (!plugin.table || time_written(path) > last_written) continue;
    std::vector<std::string> summaries(job.ranks);
    summaries[record.rank] = plugin.table->summarize(record);
    plugin.table->publish(path, agreed_.settings, job, summaries);
  }
}

}  // namespace fairlead::host
