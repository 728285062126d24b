#include "host/mpich/deputy.h"

#include <chrono>

#include "base/error.h"
#include "base/signals_blocked.h"

namespace fairlead::host {
namespace {

/// Most calls end by themselves, so the deputy looks only this often.
constexpr std::chrono::milliseconds kBetweenLooks{1};
/// After something has moved, an answer is likely soon.
constexpr std::chrono::microseconds kWatchfulness{200};

}  // namespace

Deputy::Deputy(Runtime& runtime) : runtime_(runtime) {
  const SignalsBlocked blocked;
  thread_ = std::thread([this] { serve(); });
}

Deputy::~Deputy() {
  {
    const std::lock_guard guard(mutex_);
    dismissed_ = true;
  }
  alarm_.notify_one();
  thread_.join();
}

void Deputy::note_departure() {
  if (!runtime_.lock.is_enabled()) {
    runtime_.lock.enable();
    lent_lock_ = true;
  }
  ++away_;
  ++departures_;
  if (!asleep_) return;
  const std::lock_guard guard(mutex_);
  alarm_.notify_one();
}

// This writes `away_` and then reads `working_`, and a turn does the reverse, so one of the two sees the other.
void Deputy::note_return() {
  if (--away_ != 0 || !lent_lock_) return;
  while (working_) sched_yield();
  lent_lock_ = false;
  runtime_.lock.disable();
}

void Deputy::suspend() {
  ++suspensions_;
  while (working_) sched_yield();
}

bool Deputy::take_turn() {
  working_ = true;
  bool moved = false;
  if (away_ != 0 && suspensions_ == 0) {
    // It never waits for the lock: the holder moves the engine, or waits for a lock of the host's.
    const std::unique_lock guard(runtime_.lock, std::try_to_lock);
    moved = guard && runtime_.progress(true);
  }
  working_ = false;
  return moved;
}

bool Deputy::await_departure(std::uint64_t seen) {
  std::unique_lock guard(mutex_);
  asleep_ = true;
  alarm_.wait(guard, [&] { return dismissed_ || away_ != 0 || departures_ != seen; });
  asleep_ = false;
  return !dismissed_;
}

void Deputy::serve() try {
  pthread_setname_np(pthread_self(), "fairlead");
  for (std::uint64_t seen = 0; await_departure(seen);) {
    seen = departures_;
    std::this_thread::sleep_for(kBetweenLooks);
    if (!take_turn()) continue;
    for (Clock::time_point moved = Clock::now(); away_ != 0 && since(moved) < kWatchfulness;) {
      if (take_turn()) moved = Clock::now();
    }
  }
} catch (const std::exception& error) {
  fatal(concat("while the rank waited in the host: ", error.what()));
}

}  // namespace fairlead::host
