#include "collective/collectives.h"

#include "collective/builder.h"

namespace fairlead::collective {

void Collectives::barrier(Run& run, Team& team) {
  const int me = team.index();
  const int size = team.size();
  Builder builder(me, false);
  for (int distance = 1; distance < size; distance *= 2) {
    builder.send((me + distance) % size, {});
    builder.receive((me + size - distance) % size, {});
    builder.wait();
  }
  start(run, team, std::move(builder).finish(), {});
}

void Collectives::bcast(Run& run, Team& team, const Buffer& data, int root) {
  const int me = team.index();
  const Range all{Area::kOutput, 0, 0, data.bytes};
  const auto holder = [root](Span span) { return span.contains(root) ? root : span.begin; };
  Builder builder(me, false);
  const std::vector<Fork> forks = Placement(team.size()).forks(me);
  for (auto fork = forks.rbegin(); fork != forks.rend(); ++fork) {
    if (holder(fork->both()) == me) {
      builder.send(holder(fork->theirs), all);
    } else if (holder(fork->mine) == me) {
      builder.receive(holder(fork->theirs), all);
      builder.wait();
    }
  }
  start(run, team, std::move(builder).finish(), data);
}

void Collectives::start(Run& run, Team& team, Schedule schedule, const Buffer& output) {
  for (Step& step : schedule.steps) step.peer = team.members()->world_rank(step.peer);
  const Envelope envelope{team.context(), engine_.config().rank, team.take_tag()};
  executions_.take().start(engine_, executions_, run, std::move(schedule), envelope, output);
}

}  // namespace fairlead::collective
