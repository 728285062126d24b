#include "interpose/timing.h"

#include <array>
#include <exception>

#include "base/error.h"
#include "host/observers.h"
#include "host/progress.h"
#include "host/runtime.h"
#include "host/termination.h"
#include "interpose/call_ledger.h"
#include "interpose/call_traits.h"

namespace fairlead::interpose {
namespace {

using host::current_call;
using host::HostCause;

Table inner_table;
constinit CallLedger ledger;
std::atomic<host::Observers*> observing = nullptr;
host::TerminationWatch* termination_watch = nullptr;  // No destructor runs at exit, where it could wait for a thread.

/// It also ends when a callback of the program's throws.
class Timer {
 public:
  [[gnu::always_inline]] Timer(Function function, bool waits, HostCause standing_cause, int peer, int tag)
      : call_{Ticks::now(), 0, static_cast<std::uint16_t>(function), 0, peer, tag, -1},
        standing_cause_(standing_cause) {
    current_call = {.waiting_since = waits ? call_.start : 0, .is_timed = true};
    ledger.begin(call_.function, call_.start);
  }
  Timer(const Timer&) = delete;
  [[gnu::always_inline]] ~Timer() {
    call_.end = Ticks::now();
    call_.late_sender = current_call.late_sender;
    current_call.waiting_since = 0;
    current_call.is_timed = false;
    ledger.end(call_, standing_cause_ != HostCause::kNone ? standing_cause_ : current_call.cause);
  }

 private:
  CallLedger::Call call_;
  HostCause standing_cause_;
};

/// What a function's name and arguments tell.
struct Known {
  Function function;
  bool waits;
  bool names_peer;
  HostCause standing_cause;
};

/// One for each number of arguments, rather than for each function, which would be slow to compile.
template <typename... Words>
[[gnu::noinline]] Word time_call(Words... words, Known known) {
  const auto inner = reinterpret_cast<Word (*)(Words...)>(inner_table[static_cast<std::size_t>(known.function)]);
  // The host's own MPI calls, and those of the program's callbacks, are part of the call that they serve.
  if (current_call.is_timed) return inner(words...);
  const std::array<Word, sizeof...(Words) + 5> given = {words...};
  const Timer timer(known.function, known.waits, known.standing_cause,
                    known.names_peer ? static_cast<int>(given[3]) : -1,
                    known.names_peer ? static_cast<int>(given[4]) : -1);
  return inner(words...);
}

template <Function kFunction, typename... Words>
Word enter(Words... words) {
  constexpr std::string_view kName = traits::usual_form(name_of(kFunction));
  constexpr Known kKnown{kFunction, traits::waits_for_messages(kName), traits::names_peer(kName),
                         traits::standing_cause(kName)};
  return time_call<Words...>(words..., kKnown);
}

Word report_and_abort(Word comm, Word code) {
  report_early_end(concat("MPI_Abort with code ", static_cast<int>(code)));
  return reinterpret_cast<Word (*)(Word, Word)>(inner_table[static_cast<std::size_t>(Function::Abort)])(comm, code);
}

}  // namespace

Table observed(const Table& inner, host::Observers& observers) {
  inner_table = inner;
  ledger.open(observers.calls_to_keep(), host::has_sessions || host::thread_level() == MPI_THREAD_MULTIPLE);
  observers.take_calls_from([](auto&&... arguments) { ledger.fill(arguments...); });
  observing = &observers;
  int rank = 0;
  host::api.Comm_rank(MPI_COMM_WORLD, &rank);
  // A time limit reaches all ranks at once, and they are not to race for one file. The others only linger, as a
  // launcher kills rank 0 as soon as any of them has died.
  termination_watch = new host::TerminationWatch(
      [rank] { rank == 0 ? report_early_end("SIGTERM") : std::this_thread::sleep_for(std::chrono::seconds(1)); });

  Table table = {
#define EXPORTED(name, arguments) reinterpret_cast<Target>(&enter<Function::name FAIRLEAD_AND_WORDS(arguments)>),
#include "host/functions.def"
  };
  // The run ends within MPI_Finalize, after the calls that the program's attribute destructors make.
  table[static_cast<std::size_t>(Function::Finalize)] = inner[static_cast<std::size_t>(Function::Finalize)];
  table[static_cast<std::size_t>(Function::Abort)] = reinterpret_cast<Target>(&report_and_abort);
  return table;
}

void report_early_end(const std::string& ended_by) {
  try {
    if (host::Observers* observers = observing) observers->publish_alone(ended_by);
  } catch (const std::exception& error) {
    warn(concat("cannot report on the job's early end: ", error.what()));
  }
}

void stop_observing() {
  delete std::exchange(termination_watch, nullptr);
  observing = nullptr;
}

}  // namespace fairlead::interpose
