// Whether peers that a rank never talks to slow its polling. This runs on the tests' fake fabric.

#include <benchmark/benchmark.h>

#include "support/busy_pair.h"

namespace fairlead {
namespace {

void poll_among_idle(benchmark::State& state) {
  test::BusyPair pair(static_cast<int>(state.range(0)));
  if (!pair.has_exchanged()) return state.SkipWithError("the message did not arrive");
  for ([[maybe_unused]] auto _ : state) pair.tick();
}
BENCHMARK(poll_among_idle)->ArgName("peers")->Arg(0)->Arg(100'000);

}  // namespace
}  // namespace fairlead
