#include "host/late_senders.h"

#include <utility>

#include "host/current_call.h"

namespace fairlead::host {

void LateSenders::on_awaited(int peer, std::uint64_t arrival) {
  CurrentCall& call = current_call;
  if (call.waiting_since == 0) return;
  const std::uint64_t wait = arrival - std::exchange(call.waiting_since, arrival);
  if (static_cast<std::int64_t>(wait) < least_ticks_) return;
  ++waits_[peer].messages;
  waits_[peer].ticks += wait;
  if (wait < call.longest_wait) return;
  call.longest_wait = wait;
  call.late_sender = peer;
}

void LateSenders::on_read_done() {
  if (current_call.waiting_since != 0) current_call.waiting_since = Ticks::now();
}

std::vector<Lateness> LateSenders::totals(Seconds per_tick) const {
  std::vector<Lateness> all;
  for (std::size_t peer = 0; peer < waits_.size(); ++peer) {
    const auto [messages, ticks] = waits_[peer];
    if (messages != 0) all.push_back({static_cast<int>(peer), messages, per_tick * ticks});
  }
  return all;
}

}  // namespace fairlead::host
