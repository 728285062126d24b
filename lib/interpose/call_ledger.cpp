#include "interpose/call_ledger.h"

#include <sched.h>

#include <algorithm>

namespace fairlead::interpose {
namespace {

const char* text_of(host::HostCause cause) {
  using enum host::HostCause;
  switch (cause) {
    case kNone:
      break;
    case kIntercommunicator:
      return "an intercommunicator";
    case kForeignCommunicator:
      return "a communicator that reaches outside MPI_COMM_WORLD, or comes from a session";
    case kHostSums:
      return "FAIRLEAD_SUMS=host";
    case kUnknownReduction:
      return "an operation that only the host defines on this datatype";
    case kHostRequests:
      return "requests that the host made";
    case kFiles:
      return "MPI-IO";
    case kOneSided:
      return "one-sided communication";
    case kPersistentCollective:
      return "a persistent collective";
    case kNewCommunicator:
      return "making a communicator";
  }
  return "";
}

std::uint16_t thread_number() {
  static std::atomic<std::uint16_t> threads = 0;
  thread_local const std::uint16_t number = threads++;
  return number;
}

}  // namespace

void CallLedger::open(std::size_t calls_to_keep, bool has_threads) {
  has_threads_ = has_threads;
  if (calls_to_keep != 0) latest_ = new Call[calls_to_keep]();  // Page faults would otherwise slow the calls.
  capacity_ = calls_to_keep;
}

void CallLedger::keep(Call call) {
  call.thread = thread_number();
  while (has_threads_ && is_keeping_.test_and_set(std::memory_order_acquire)) sched_yield();
  latest_[next_place_] = call;
  if (++next_place_ == capacity_) next_place_ = 0;
  kept_.store(kept_.load(std::memory_order_relaxed) + 1, std::memory_order_release);
  is_keeping_.clear(std::memory_order_release);
}

void CallLedger::fill(RankRecord& record, const TickScale& scale, Clock::time_point origin) const {
  const Seconds per_tick = scale.per_tick();
  const Call unfinished{open_since_, Ticks::now(), static_cast<std::uint16_t>(open_function_), 0, -1, -1, -1};
  for (std::size_t function = 0; function < kFunctionCount; ++function) {
    CallTime all{kFunctionNames[function]};
    if (unfinished.start != 0 && unfinished.function == function) {
      all = {all.function, 1, per_tick * (unfinished.end - unfinished.start)};
      record.unfinished_call = all;
    }
    for (std::size_t cause = 0; cause < kCauses; ++cause) {
      const Total& total = totals_[cause][function];
      const CallTime part{all.function, total.calls, per_tick * total.ticks.load()};
      all.calls += part.calls;
      all.time += part.time;
      if (cause != 0 && part.calls != 0) record.host_calls.push_back({part, text_of(host::HostCause(cause))});
    }
    if (all.calls != 0) record.calls.push_back(all);
  }
  if (capacity_ != 0) fill_timeline(record.timeline, unfinished, scale, origin);
}

void CallLedger::fill_timeline(Timeline& timeline, const Call& unfinished, const TickScale& scale,
                               Clock::time_point origin) const {
  const Seconds per_tick = scale.per_tick();
  const auto add = [&](const Call& call) {
    // Only a thread that is stopped, or still runs, leaves a call half written.
    if (call.function >= kFunctionCount || call.end < call.start) return;
    timeline.calls.push_back({scale.since_origin(call.start, origin, per_tick), per_tick * (call.end - call.start),
                              call.function, call.thread, call.peer, call.tag, call.late_sender});
  };
  timeline.functions.assign(kFunctionNames.begin(), kFunctionNames.end());
  const std::uint64_t kept = kept_;
  timeline.calls_dropped = kept - std::min<std::uint64_t>(kept, capacity_);
  timeline.calls.reserve(kept - timeline.calls_dropped + 1);
  for (std::uint64_t place = timeline.calls_dropped; place < kept; ++place) add(latest_[place % capacity_]);
  if (unfinished.start != 0 && !has_threads_) add(unfinished);
}

}  // namespace fairlead::interpose
