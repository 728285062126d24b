#include "host/job.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/nonce.h"
#include "engine/measure.h"
#include "host/job_profile.h"
#include "host/launcher.h"
#include "host/progress.h"
#include "host/relay.h"

namespace fairlead::host {
namespace {

constexpr Seconds kBudgetOnNode{0.015};
constexpr Seconds kBudgetOffNode{0.75};  // Only slow networks take all of it.

/// Two ranks measure for all of `circle`, whose first rank is `leader`.
std::vector<Measurement> measure_class(Engine& engine, const Circle& circle, int leader, int partner) {
  const std::uint64_t context = context_of(Communicators::kMeasuringId, Channel::kHousekeeping);
  std::vector<Measurement> measurements;
  if (engine.config().rank == leader)
    measurements =
        measure_routes(engine, partner, context, engine.config().on_node(partner) ? kBudgetOnNode : kBudgetOffNode);
  if (engine.config().rank == partner) answer_measuring(engine, leader, context);
  circle.broadcast(measurements);
  return measurements;
}

void adopt_costs(Engine& engine, bool on_node, std::vector<Measurement> quick, const Profile& profile) {
  const std::vector<Measurement>& thorough = profile.measured[on_node];
  if (thorough.empty() || contradicts(quick, thorough)) return engine.learn(on_node, std::move(quick));
  engine.learn(on_node, thorough, profile.path);
}

collective::Forced forced_algorithms(const JobSettings& agreed) {
  try {
    return collective::Forced::parse(agreed.settings.algorithms);
  } catch (const Error& error) {
    agreed.world.stop_on(error.what());
    throw;
  }
}

collective::Model model_of(const Router& router, const Machine& machine) {
  constexpr std::size_t kLarge = 256 << 10;
  collective::Model model;
  model.ranks_per_core = machine.ranks_per_core;
  for (const bool on_node : {false, true}) {
    const std::optional<Seconds> empty = router.best_measured_time(on_node, 0);
    const std::optional<Seconds> large = router.best_measured_time(on_node, kLarge);
    if (empty && large) (on_node ? model.on_node : model.off_node) = {*empty, *large / kLarge};
  }
  return model;
}

}  // namespace

Job::Job(Costs costs) : agreed_(JobSettings::agree()) {
  if (Observers::are_wanted(agreed_.settings)) observers_ = std::make_unique<Observers>(agreed_);
  const Circle node = agreed_.world.on_this_node();
  machine_ = Machine::survey(agreed_.world, node);
  Backoff::set_crowded(machine_.crowded);
  if (!agreed_.settings.disable) start_runtime(node, costs);
  if (observers_) observers_->start(runtime_.get(), machine_, node, began_);
}

void Job::start_runtime(const Circle& node, Costs costs) {
  const Circle& world = agreed_.world;
  if (world.size() > Communicators::kMaxRanks) {
    world.stop_on(concat("the job has ", world.size(), " ranks; the limit is ", Communicators::kMaxRanks));
  }
  if (world.any(!can_move_in_host())) {
    return world.warn_once(
        {"the host runs without MPI_THREAD_MULTIPLE on some ranks, so Fairlead could not move while it "
         "blocks; passing every call on to the host. If FAIRLEAD_DISABLE is set, set it on rank 0 too"});
  }
  const collective::Forced forced = forced_algorithms(agreed_);
  const PluginSet& plugins = plugins_.emplace(agreed_, node, machine_.ranks_on_node_of(world.rank()));
  if (!plugins.is_usable()) return;

  EngineConfig config;
  config.rank = world.rank();
  config.node_of = machine_.node_of;
  config.job_key = world.roots(random_nonce());
  config.unexpected_budget = agreed_.settings.unexpected_bytes;
  config.setting = [this](const char* name) { return agreed_.raw.text(name); };
  config.allows_device = [this](std::string_view device) { return agreed_.settings.devices.allows(device); };
  if (machine_.nodes() > 1) {
    config.make_knocker = [allows = config.allows_device] { return make_ip_knocker(allows); };
  }
  // Where ranks take turns on cores, a clock says little about a route.
  config.learns = agreed_.settings.measure && machine_.ranks_per_core == 1;
  config.on_node_cut_off = end_launcher_soon;
  config.slow_memory = SlowMemory::find();
  config.counts_traffic = observers_ != nullptr;
  if (observers_) config.watcher = &observers_->watcher();
  config.verifies = agreed_.settings.verify;
  config.hang_time = agreed_.settings.hang_time;
  config.identify = [this](const Envelope& envelope) { return runtime_->communicators.identify(envelope); };
  plugins.equip(config);
  runtime_ = std::make_unique<Runtime>(world, std::move(config), agreed_.settings.sums);
  world.stop_on(runtime_->engine.find_unreachable());
  if (costs == Costs::kBestKnown) find_costs(node);
  const bool knows_gpus = runtime_->engine.copier().knows_gpus();
  collective::Model model = world.roots(model_of(runtime_->engine.router(), machine_));
  model.may_meet_gpus = world.any(knows_gpus);
  runtime_->collectives.configure(model, forced);
  runtime = runtime_.get();
  if (knows_gpus && !host_takes_device_memory()) keep_device_memory_from_host();
  start_moving_in_host();
}

void Job::find_costs(const Circle& node) {
  const Profile profile = share_profile(agreed_.settings, agreed_.world, node);
  Engine& engine = runtime_->engine;
  const auto find = [&](bool on_node, const Circle& circle, int leader, int partner) {
    std::vector<Measurement> quick;
    if (engine.config().learns) quick = measure_class(engine, circle, leader, partner);
    adopt_costs(engine, on_node, std::move(quick), profile);
  };
  const std::vector<std::int32_t> neighbours = machine_.ranks_on_node_of(agreed_.world.rank());
  if (neighbours.size() > 1) find(true, node, neighbours[0], neighbours[1]);
  const auto stranger = std::ranges::find_if(machine_.node_of, [](int first_rank) { return first_rank != 0; });
  if (stranger == machine_.node_of.end()) return;
  // Rank 0 would otherwise spend its budget waiting for a partner that still measures its own node.
  agreed_.world.barrier();
  find(false, agreed_.world, 0, *stranger);
}

// Nothing is in flight once two counts in a row agree, and find every fragment arrived and every rank idle.
void Job::drain() {
  for (Engine::Balance last{.busy = 1};;) {
    runtime_->progress(true);
    const Engine::Balance mine = runtime_->engine.balance();
    Engine::Balance total;
    MPI_Request request{};
    constexpr int kCounts = sizeof total / sizeof total.sent;
    check(api.Iallreduce(&mine, &total, kCounts, MPI_UINT64_T, MPI_SUM, agreed_.world.comm(), &request), "end the job");
    check(runtime_->wait_for_host(&request, MPI_STATUS_IGNORE), "end the job");
    if (total == last && total.busy == 0 && total.sent == total.arrived) return;
    last = total;
  }
}

void Job::end() {
  if (observers_) observers_->stop_clock();
  if (runtime_) drain();
  const RankRecord record = observers_ ? observers_->final_record() : RankRecord();
  if (runtime_) {
    stop_moving_in_host();
    runtime = nullptr;
    // A rank that is still polling would take the closing of a rail for its failure.
    agreed_.world.barrier();
    runtime_.reset();
  }
  if (observers_) observers_->publish(record);
}

}  // namespace fairlead::host
