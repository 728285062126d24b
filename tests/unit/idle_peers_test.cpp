// What a rank pays for the peers that it never talks to.

#include <gtest/gtest.h>
#include <malloc.h>

#include <algorithm>
#include <cstdio>
#include <ctime>
#include <numeric>

#include "select/lower_envelope.h"
#include "support/fake_fabric.h"
#include "support/fake_host.h"
#include "support/messages.h"

namespace fairlead::test {
namespace {

constexpr int kIdlePeers = 100'000;

class Cheapest final : public Selector {
 public:
  std::vector<Range> plan(const Situation& situation, std::span<const Candidate> candidates) const override {
    return lower_envelope(candidates, situation.buffered_bytes);
  }
};

/// Two ranks that have exchanged a message over guarded rails. Every rank of their job has a node of its own.
class BusyPair {
 public:
  explicit BusyPair(int idle_peers) : first_(config_of(0, idle_peers)), second_(config_of(1, idle_peers)) {
    Outgoing send(first_, {}, {1000}, 1);
    Incoming receive(second_, {}, {1000}, 2);
    first_.start(send, 1);
    second_.start(receive);
    for (int step = 0; step < 1000; ++step) {
      first_.progress(true);
      second_.progress(true);
    }
    EXPECT_TRUE(send.done && receive.got(send));
  }

  /// In processor time. Each poll is thorough, and a tick of the monitor too.
  double nanoseconds_per_poll() {
    constexpr int kPolls = 2000;
    const std::clock_t start = std::clock();
    for (int poll = 0; poll < kPolls; ++poll) {
      now_ += std::chrono::ceil<Clock::duration>(Monitor::kTick);
      (poll % 2 == 0 ? first_ : second_).progress(true);
    }
    return 1e9 * static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC / kPolls;
  }

 private:
  EngineConfig config_of(int rank, int idle_peers) {
    EngineConfig config;
    config.rank = rank;
    config.node_of.resize(2 + idle_peers);
    std::iota(config.node_of.begin(), config.node_of.end(), 0);
    config.job_key = fabric_.job_key();
    config.pipe = &host_.pipe(rank);
    config.transports = {{"fake", fabric_.table(), {}}};
    config.selector = &selector_;
    config.clock = [this] { return now_; };
    return config;
  }

  Clock::time_point now_;
  Cheapest selector_;
  FakeHost host_{2};
  FakeFabric fabric_{{.disconnects = true}};
  Engine first_;
  Engine second_;
};

double heap_of_a_rank(int idle_peers) {
  const auto in_use = [] { return static_cast<double>(mallinfo2().uordblks + mallinfo2().hblkhd); };
  const double before = in_use();
  const BusyPair pair(idle_peers);
  return (in_use() - before) / 2;
}

TEST(IdlePeers, CostAFewBytesEachBesideABusyOne) {
  const double bytes_each = (heap_of_a_rank(kIdlePeers) - heap_of_a_rank(0)) / kIdlePeers;
  if (bytes_each < 1) GTEST_SKIP() << "a sanitizer's heap is not the one that mallinfo2 counts";
  std::printf("%.1f bytes for each idle peer\n", bytes_each);
  EXPECT_LT(bytes_each, 16);
}

// One look at each idle peer would make a poll a hundred times as slow, so the margin can be wide.
TEST(IdlePeers, DoNotSlowPolling) {
  BusyPair alone(0);
  BusyPair among_many(kIdlePeers);
  double without = alone.nanoseconds_per_poll();
  double with = among_many.nanoseconds_per_poll();
  for (int turn = 0; turn < 10; ++turn) {
    without = std::min(without, alone.nanoseconds_per_poll());
    with = std::min(with, among_many.nanoseconds_per_poll());
  }
  std::printf("a poll takes %.0f ns with no idle peer, and %.0f ns with %d\n", without, with, kIdlePeers);
  EXPECT_LT(with, 2 * without);
}

}  // namespace
}  // namespace fairlead::test
