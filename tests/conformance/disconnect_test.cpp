// What a transport that has `disconnect` must do.

#include <algorithm>

#include "rail_test.h"

namespace fairlead::test {
namespace {

class Disconnecting : public RailTest {
 protected:
  void SetUp() override {
    if (transport.disconnect == nullptr) GTEST_SKIP() << "this transport does not disconnect";
    if (!carries()) GTEST_SKIP() << "this rail only reads";
    job.connect_all();
  }

  // Only ranks 0 and 1 disconnect, and each may see its own connection to the other break.
  void TearDown() override {
    std::erase(job[0].lost, 1);
    std::erase(job[1].lost, 0);
    RailTest::TearDown();
  }

  void reconnect(int from, int to) {
    job[from].disconnect(to);
    std::erase(job[from].lost, to);
    job[from].connect(job[to]);
  }

  /// Sends one fragment, and reconnects if the connection has failed or stays silent, as the engine does.
  bool ping(int from, int to) {
    constexpr Seconds kSilence{10};
    const Bytes sent = noise(24, ++pings_);
    const auto has_come = [&] { return std::ranges::count(job[to].from[from], sent) != 0; };
    const auto has_failed = [&] { return std::ranges::count(job[from].lost, to) != 0; };
    const Clock::time_point start = Clock::now();
    bool taken = false;
    EXPECT_TRUE(job.run_until([&] {
      taken = taken || job[from].try_send(to, sent);
      return has_come() || has_failed() || since(start) > kSilence;
    }));
    if (has_come() && !has_failed()) return true;
    reconnect(from, to);
    return false;
  }

  /// Pings until ranks 0 and 1 hear each other steadily, and forgets what they heard.
  void mend() {
    constexpr int kSteady = 10, kMostFailures = 6;
    int failures = 0;
    for (int steady = 0; steady < kSteady;) {
      const bool there = ping(0, 1), back = ping(1, 0);
      steady = there && back ? steady + 1 : 0;
      failures += steady == 0 ? 1 : 0;
      ASSERT_LE(failures, kMostFailures) << "ranks 0 and 1 keep losing each other";
    }
    job[0].from[1].clear();
    job[1].from[0].clear();
  }

  void expect_both_ways() {
    ASSERT_NO_FATAL_FAILURE(mend());
    carry(0, 1, 100);
    carry(1, 0, 100);
  }

 private:
  std::uint64_t pings_ = 0;
};

TEST_P(Disconnecting, LetsEitherRankReconnectAlone) {
  expect_both_ways();
  for (const int rank : {0, 1, 1, 0}) {
    reconnect(rank, 1 - rank);
    ASSERT_NO_FATAL_FAILURE(expect_both_ways());
  }
}

TEST_P(Disconnecting, LetsBothRanksReconnectAtOnce) {
  for (int round = 0; round < 3; ++round) {
    ASSERT_NO_FATAL_FAILURE(expect_both_ways());
    reconnect(0, 1);
    reconnect(1, 0);
  }
  expect_both_ways();
}

TEST_P(Disconnecting, EndsAConnectionAtAnyStepOfItsMaking) {
  for (int polls = 0; polls < 8; ++polls) {
    for (int i = 0; i < polls; ++i) {
      job[0].poll();
      if (polls % 2 == 0) job[1].poll();
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
    reconnect(0, 1);
  }
  expect_both_ways();
}

TEST_P(Disconnecting, NeverDamagesAFragment) {
  establish(0, 1);
  const std::size_t count = fill(0, 1);
  std::vector<Bytes> sent;
  sent.reserve(count);
  for (std::size_t i = 0; i < count; ++i) sent.push_back(fragment(0, 1, i));
  job[0].disconnect(1);
  run_for(Seconds(0.1));
  for (const Bytes& arrived : job[1].from[0]) EXPECT_NE(std::ranges::find(sent, arrived), sent.end());
  job[0].connect(job[1]);
  expect_both_ways();
}

TEST_P(Disconnecting, LeavesOtherPeersUndisturbed) {
  for (const int peer : {1, 2}) {
    establish(0, peer);
    establish(peer, 0);
  }
  const std::size_t out = fill(0, 2), in = fill(2, 0);
  fill(0, 1);
  job[0].disconnect(1);
  expect_fragments(0, 2, out);
  expect_fragments(2, 0, in);
  carry(3, 0, 100);
  carry(1, 3, 100);
}

TEST_P(Disconnecting, EndsReadsWithoutThePeerAndThenWritesNothing) {
  if (!reads()) GTEST_SKIP() << "this rail does not read the host's memory";
  const Bytes memory = noise(1 << 20, 6), untouched(memory.size(), std::byte{7});
  const fairlead_exposure exposure = job[0].expose(memory);
  establish(1, 0);
  job.asleep = 0;
  std::vector<Bytes> landings(6, Bytes(memory.size()));
  for (Bytes& landing : landings) job[1].read(0, exposure, 0, landing);
  job[1].poll();
  job[1].disconnect(0);
  ASSERT_TRUE(job.run_until([&] { return job[1].reads.size() == landings.size(); }));
  for (Bytes& landing : landings) {
    EXPECT_TRUE(!job[1].reads.at(landing.data()).empty() || same(landing, memory));
    std::ranges::copy(untouched, landing.begin());
  }
  job.asleep = -1;
  job[1].connect(job[0]);
  expect_both_ways();
  for (const Bytes& landing : landings) EXPECT_TRUE(same(landing, untouched));
  job[0].withdraw(exposure);

  const fairlead_exposure again = job[0].expose(memory);
  job[1].reads.clear();
  job[1].read(0, again, 0, landings[0]);
  ASSERT_TRUE(job.run_until([&] { return !job[1].reads.empty(); }));
  EXPECT_EQ(job[1].reads.begin()->second, "");
  EXPECT_TRUE(same(landings[0], memory));
  job[0].withdraw(again);
}

INSTANTIATE_TEST_SUITE_P(Device, Disconnecting, testing::Range(0U, devices));

}  // namespace
}  // namespace fairlead::test
