#include "host/job_settings.h"

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/error.h"
#include "host/progress.h"

namespace fairlead::host {
namespace {

Settings local_settings(const RawSettings& raw) {
  try {
    return raw.parse_local();
  } catch (const Error& error) {
    fatal(error.what());
  }
}

// After a few calls on a communicator, MPICH 5.0 picks algorithms by the level of threads. So this comes first.
void refuse_mixed_levels(const Circle& world) {
  if (!is_newer_mpich() || !world.any(!can_move_in_host()) || !world.any(can_move_in_host())) return;
  world.stop_on(
      "this MPICH would hang, as only some ranks run it with MPI_THREAD_MULTIPLE. Set FAIRLEAD_DISABLE on no rank, "
      "or set it on all and have every program ask for the same level of threads");
}

}  // namespace

bool is_disabled_here() {
  try {
    const Installation installation = Installation::find();
    const RawSettings raw = RawSettings::read(installation);
    return raw.parse(Loader(raw.parse_local().plugin_path, installation).names(FAIRLEAD_PLUGIN_TRANSPORT)).disable;
  } catch (const Error&) {
    return false;
  }
}

JobSettings JobSettings::agree() {
  const Installation installation = Installation::find();
  RawSettings raw = RawSettings::read(installation);
  const Settings local = local_settings(raw);
  Circle world = Circle::call_roll(local.start_wait);
  refuse_mixed_levels(world);

  Loader loader(local.plugin_path, installation);
  std::vector<std::string> warnings = raw.warnings();
  warnings.insert(warnings.end(), loader.warnings().begin(), loader.warnings().end());
  world.warn_once(std::move(warnings));

  const std::vector<std::string> transports = loader.names(FAIRLEAD_PLUGIN_TRANSPORT);
  std::string job_wide = raw.job_wide(transports);
  world.broadcast(job_wide);
  Settings settings;
  std::optional<std::string> problem;
  try {
    if (world.rank() != 0) raw.adopt(job_wide);
    settings = raw.parse(transports);
  } catch (const Error& error) {
    problem = error.what();
  }
  world.stop_on(problem);
  return {std::move(world), std::move(raw), std::move(settings), std::move(loader)};
}

}  // namespace fairlead::host
