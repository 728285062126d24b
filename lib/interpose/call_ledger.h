#pragma once

#include <array>
#include <atomic>
#include <cstdint>

#include "base/ticks.h"
#include "host/current_call.h"
#include "interpose/dispatch.h"
#include "select/observer.h"

namespace fairlead::interpose {

/// The count and time of one rank's MPI calls, and the latest of them in full. Its memory never moves or grows, so it
/// can be read while the threads that fill it are stopped anywhere.
class CallLedger {
 public:
  /// In Ticks.
  struct Call {
    std::uint64_t start;
    std::uint64_t end;
    std::uint16_t function;
    std::uint16_t thread;
    std::int32_t peer;
    std::int32_t tag;
    std::int32_t late_sender;
  };

  void open(std::size_t calls_to_keep, bool has_threads);

  void begin(std::size_t function, std::uint64_t start) {
    open_function_.store(function, std::memory_order_relaxed);
    open_since_.store(start, std::memory_order_relaxed);
  }

  [[gnu::always_inline]] void end(const Call& call, host::HostCause cause) {
    open_since_.store(0, std::memory_order_relaxed);
    Total& total = totals_[static_cast<std::size_t>(cause)][call.function];
    add(total.calls, 1);
    add(total.ticks, call.end > call.start ? call.end - call.start : 0);
    if (capacity_ != 0) keep(call);
  }

  /// A call that has not returned counts up to now. With threads, that is only the latest to begin.
  void fill(RankRecord& record, const TickScale& scale, Clock::time_point origin) const;

 private:
  using Count = std::atomic<std::uint64_t>;
  struct Total {
    Count calls;
    Count ticks;
  };
  static constexpr std::size_t kCauses = static_cast<std::size_t>(host::HostCause::kNewCommunicator) + 1;

  /// An atomic addition would cost as much as reading the clock.
  void add(Count& count, std::uint64_t more) const {
    if (has_threads_) {
      count.fetch_add(more, std::memory_order_relaxed);
    } else {
      count.store(count.load(std::memory_order_relaxed) + more, std::memory_order_relaxed);
    }
  }

  void keep(Call call);
  void fill_timeline(Timeline& timeline, const Call& unfinished, const TickScale& scale,
                     Clock::time_point origin) const;

  bool has_threads_ = false;
  std::size_t capacity_ = 0;
  std::size_t next_place_ = 0;
  std::atomic<std::size_t> open_function_;
  Count open_since_;
  Count kept_;
  std::atomic_flag is_keeping_;
  Call* latest_ = nullptr;  ///< A ring. It is never freed, as a thread may still be in a call at exit.
  std::array<std::array<Total, kFunctionCount>, kCauses> totals_;
};

}  // namespace fairlead::interpose
