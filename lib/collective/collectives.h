#pragma once

#include "base/pool.h"
#include "collective/execution.h"
#include "collective/team.h"
#include "engine/engine.h"

namespace fairlead::collective {

/// One rank's collectives. Each function starts a call and never blocks; Engine::progress does the rest, until the
/// `run` is done, which it may be at once. The team and the layouts may go in the meantime.
class Collectives {
 public:
  explicit Collectives(Engine& engine) : engine_(engine) {}

  void barrier(Run& run, Team& team);
  void bcast(Run& run, Team& team, const Buffer& data, int root);

 private:
  void start(Run& run, Team& team, Schedule schedule, const Buffer& output);

  Engine& engine_;
  Pool<Execution> executions_;
};

}  // namespace fairlead::collective
