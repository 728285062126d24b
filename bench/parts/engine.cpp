// Matching, the choice of routes, and the rings of shared memory.

#include <benchmark/benchmark.h>

#include <algorithm>
#include <array>
#include <numeric>
#include <random>
#include <thread>
#include <vector>

#include "engine/matcher.h"
#include "select/lower_envelope.h"
#include "select/pricing.h"
#include "shm/ring.h"

namespace fairlead {
namespace {

/// Reverse order is the worst case for a list, and random order for caches.
enum class Order { kAsPosted, kReverse, kRandom };

void over_depths(benchmark::internal::Benchmark* benchmark) {
  benchmark->ArgName("depth");
  for (const int depth : {1, 64, 1000, 100'000}) benchmark->Arg(depth);
}

/// Receives are posted, each for the pattern that `wanted` makes of its message. Then the messages come in `order`.
void match_posted(benchmark::State& state, Envelope (*wanted)(Envelope), Order order) {
  const auto depth = static_cast<std::int32_t>(state.range(0));
  const auto message = [](std::int32_t index) { return Envelope{0, index, index}; };
  std::vector<Receive> receives(depth);
  for (std::int32_t index = 0; index < depth; ++index) receives[index].envelope = wanted(message(index));
  std::vector<std::int32_t> arrivals(depth);
  std::iota(arrivals.begin(), arrivals.end(), 0);
  if (order == Order::kReverse) std::ranges::reverse(arrivals);
  if (order == Order::kRandom) std::ranges::shuffle(arrivals, std::mt19937(depth));
  Matcher matcher;
  for ([[maybe_unused]] auto _ : state) {
    for (Receive& receive : receives) matcher.post(receive);
    for (const std::int32_t index : arrivals) {
      if (matcher.take_receive(message(index)) != &receives[index]) return state.SkipWithError("a wrong match");
    }
  }
  state.SetItemsProcessed(state.iterations() * depth);
}

Envelope exact(Envelope message) { return message; }
Envelope any_source(Envelope message) { return {message.context, kAny, message.tag}; }
Envelope any_tag(Envelope message) { return {message.context, message.source, kAny}; }
Envelope anything(Envelope message) { return {message.context, kAny, kAny}; }
Envelope mixed(Envelope message) { return std::array{exact, any_source, any_tag}[message.tag % 3](message); }

BENCHMARK_CAPTURE(match_posted, named_source, exact, Order::kReverse)->Apply(over_depths);
BENCHMARK_CAPTURE(match_posted, any_source, any_source, Order::kReverse)->Apply(over_depths);
BENCHMARK_CAPTURE(match_posted, any_tag, any_tag, Order::kReverse)->Apply(over_depths);
BENCHMARK_CAPTURE(match_posted, anything, anything, Order::kAsPosted)->Apply(over_depths);
BENCHMARK_CAPTURE(match_posted, mixed, mixed, Order::kReverse)->Apply(over_depths);
BENCHMARK_CAPTURE(match_posted, named_source_shuffled, exact, Order::kRandom)->Apply(over_depths);
BENCHMARK_CAPTURE(match_posted, mixed_shuffled, mixed, Order::kRandom)->Apply(over_depths);

/// The messages come first, and receives take them in reverse order.
void match_unexpected(benchmark::State& state, std::int32_t source) {
  const auto depth = static_cast<std::int32_t>(state.range(0));
  std::vector<Arrival> arrivals(depth);
  for (std::int32_t tag = 0; tag < depth; ++tag) arrivals[tag].envelope = {0, 1, tag};
  Matcher matcher;
  for ([[maybe_unused]] auto _ : state) {
    for (Arrival& arrival : arrivals) matcher.add(arrival);
    for (std::int32_t tag = depth - 1; tag >= 0; --tag) {
      if (matcher.find({0, source, tag}) != &arrivals[tag]) return state.SkipWithError("a wrong match");
      matcher.remove(arrivals[tag]);
    }
  }
  state.SetItemsProcessed(state.iterations() * depth);
}
BENCHMARK_CAPTURE(match_unexpected, named_source, 1)->Apply(over_depths);
BENCHMARK_CAPTURE(match_unexpected, any_source, kAny)->Apply(over_depths);

/// Prices every route of so many rails and finds the cheapest for each size, as is done once for a class of peer.
/// The wider a rail is the later it starts, so that each wins somewhere.
void select_routes(benchmark::State& state) {
  std::vector<Offer> offers(state.range(0));
  for (std::size_t rail = 0; rail < offers.size(); ++rail) {
    const auto scale = static_cast<double>(rail + 1);
    offers[rail].rail = rail;
    offers[rail].transport = "rail";
    offers[rail].ordinal = rail;
    offers[rail].max_fragment = 16 << 10;
    offers[rail].wire = cost_line(1e-6 * scale, 5e9 * scale);
    offers[rail].read = cost_line(2e-6 * scale, 6e9 * scale);
  }
  const Situation situation = situation_of(false, FAIRLEAD_MEMORY_HOST, true);
  for ([[maybe_unused]] auto _ : state) {
    benchmark::DoNotOptimize(lower_envelope(price_routes(offers, situation, {}), situation.buffered_bytes));
  }
}
BENCHMARK(select_routes)->ArgName("rails")->Arg(1)->Arg(2)->Arg(8);

class Ring {
 public:
  void put() {
    while (!writer_.has_room(1)) continue;
    writer_.publish(0);
  }

  bool try_take() {
    if (reader_.peek() == nullptr) return false;
    reader_.consume();
    if (reader_.consumed() % (kSlots / 4) == 0) reader_.return_credit();
    return true;
  }

 private:
  static constexpr std::uint32_t kSlots = 512;

  std::array<shm::Slot, kSlots> slots_{};
  shm::Credit credit_{};
  alignas(2 * shm::kLine) shm::RingWriter<shm::Coherent> writer_{slots_.data(), kSlots, &credit_};
  alignas(2 * shm::kLine) shm::RingReader<shm::Coherent> reader_{slots_.data(), kSlots, &credit_};
};

/// A burst of slots to another thread, and one back. A burst of 1 is a round trip between two cores.
void ring_burst(benchmark::State& state) {
  if (std::thread::hardware_concurrency() < 2) return state.SkipWithError("this takes two cores");
  const std::int64_t burst = state.range(0);
  Ring there;
  Ring back;
  const std::jthread partner([&, burst](const std::stop_token& stop) {
    for (std::int64_t taken = 0; !stop.stop_requested();) {
      if (there.try_take() && ++taken % burst == 0) back.put();
    }
  });
  for ([[maybe_unused]] auto _ : state) {
    for (std::int64_t slot = 0; slot < burst; ++slot) there.put();
    while (!back.try_take()) continue;
  }
  state.SetItemsProcessed(state.iterations() * burst);
}
BENCHMARK(ring_burst)->ArgName("slots")->Arg(1)->Arg(64)->Arg(4096)->UseRealTime();

}  // namespace
}  // namespace fairlead
