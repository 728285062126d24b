#include "interpose/timing.h"

#include "base/clock.h"

namespace fairlead::interpose {
namespace {

struct Total {
  std::atomic<std::uint64_t> calls = 0;
  std::atomic<Clock::rep> ticks = 0;
};

Table inner_table;
std::array<Total, kFunctionCount> totals;

template <Function kFunction, typename... Words>
Word time_call(Words... words) {
  constexpr auto kIndex = static_cast<std::size_t>(kFunction);
  const Clock::time_point start = Clock::now();
  const Word result = reinterpret_cast<Word (*)(Words...)>(inner_table[kIndex])(words...);
  totals[kIndex].ticks.fetch_add((Clock::now() - start).count(), std::memory_order_relaxed);
  totals[kIndex].calls.fetch_add(1, std::memory_order_relaxed);
  return result;
}

}  // namespace

Table timed(const Table& inner) {
  inner_table = inner;
  return {
#define EXPORTED(name, arguments) reinterpret_cast<Target>(&time_call<Function::name FAIRLEAD_AND_WORDS(arguments)>),
#include "host/functions.def"
  };
}

std::vector<CallTime> call_times() {
  std::vector<CallTime> times;
  for (std::size_t index = 0; index < kFunctionCount; ++index) {
    const Total& total = totals[index];
    if (total.calls != 0) times.push_back({kFunctionNames[index], total.calls, Clock::duration(total.ticks)});
  }
  return times;
}

}  // namespace fairlead::interpose
