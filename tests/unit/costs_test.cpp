// Where costs come from after start-up: profiles, and learning under a clock that the test turns.

#include <gtest/gtest.h>
#include <unistd.h>

#include <deque>
#include <filesystem>
#include <fstream>

#include "base/error.h"
#include "select/profile.h"
#include "support/cheapest.h"
#include "support/cluster.h"
#include "support/messages.h"

namespace fairlead::test {
namespace {

using namespace std::chrono_literals;

constexpr int kNear = 0, kFar = 1;  // The fabric's devices. The near one starts cheaper.
constexpr std::size_t kLarge = 70'000;

/// Rank 0 sends to rank 1. Time passes in ticks, and a device takes a set number of them for a large payload.
class Learning : public testing::Test {
 protected:
  static constexpr auto kTick = 5us;

  void begin(bool reads = true, bool learns = true) {
    ClusterOptions options{.node_of = {0, 1}, .selector = &selector, .learns = learns, .clock = [this] { return now; }};
    options.fabric = {.reads = reads, .max_delay = 0, .window = 1000, .full_percent = 0};
    job = std::make_unique<Cluster>(std::move(options));
    ASSERT_TRUE(job->connect_all());
  }

  /// The rank that is `absent` computes, and does not poll.
  void tick(int times, int absent = -1) {
    for (int i = 0; i < times; ++i) {
      now += kTick;
      for (const int rank : {0, 1}) {
        if (rank != absent) (*job)[rank].progress();
      }
    }
  }

  void hold(bool held) {
    for (const int device : {kNear, kFar}) job->fabric().hold(device, held);
  }

  /// Returns the device that it took.
  int transfer(std::size_t bytes = kLarge) {
    Send send;
    send.buffer = Buffer::of(out.data(), bytes);
    (*job)[0].start(send, 1);
    const int device = send.route.rail - 1;
    tick(1 + (device == kNear ? lateness : 0));
    Receive receive;
    receive.buffer = Buffer::of(in.data(), bytes);
    (*job)[1].start(receive);
    hold(true);
    tick(ticks[device] + static_cast<int>(dice.up_to(jitter)));
    if (device == kNear && computing >= 0) tick(200, computing);
    hold(false);
    for (int left = 100; left > 0 && !(send.done && receive.done); --left) tick(1);
    EXPECT_TRUE(send.done && receive.done);
    tick(1);
    return device;
  }

  int usual() { return (*job)[0].router().decisions().at(0).ranges.back().route.rail - 1; }

  struct Tally {
    std::array<int, 2> took{};
    int changes = 0;
  };
  Tally run(int transfers) {
    Tally tally;
    for (int before = usual(), i = 0; i < transfers; ++i) {
      ++tally.took.at(transfer());
      if (i % 8 == 0 && std::exchange(before, usual()) != before) ++tally.changes;
    }
    return tally;
  }

  void leaves_and_returns() {
    EXPECT_EQ(run(100).changes, 0);
    ticks[kNear] = 100;
    EXPECT_EQ(run(200).changes, 1);
    EXPECT_EQ(usual(), kFar);
    EXPECT_TRUE((*job)[0].router().decisions().at(0).learned);
    EXPECT_EQ(transfer(100), kNear) << "small messages keep their route";
    ticks[kNear] = 10;
    EXPECT_EQ(run(700).changes, 1);
    EXPECT_EQ(usual(), kNear);
  }

  std::array<int, 2> ticks = {10, 20};
  unsigned jitter = 0;
  int lateness = 0;    ///< Of receives, for the near device alone.
  int computing = -1;  ///< A rank that stops polling in the middle of transfers over the near device.

  Clock::time_point now;
  Dice dice{1};
  Bytes out = Bytes(kLarge), in = Bytes(kLarge);
  Cheapest selector;
  std::unique_ptr<Cluster> job;
};

TEST_F(Learning, ReadsLeaveASlowPathAndReturnWhenItRecovers) {
  begin();
  leaves_and_returns();
}

TEST_F(Learning, CopiesLeaveASlowPathAndReturnWhenItRecovers) {
  begin(false);
  leaves_and_returns();
}

TEST_F(Learning, FindsARailThatWasPricedTooHigh) {
  ticks = {20, 10};
  begin();
  run(200);
  EXPECT_EQ(usual(), kFar);
}

TEST_F(Learning, TriesOfASlowRailCostAboutOnePercent) {
  ticks = {10, 100};
  begin();
  run(100);
  const Tally tally = run(3000);
  EXPECT_GE(tally.took[kFar], 2);
  EXPECT_LE(tally.took[kFar] * (100 - 10), 3000 * 10 * 15 / 1000);
}

TEST_F(Learning, NoiseDoesNotMakeItFlap) {
  ticks = {10, 10};
  jitter = 20;
  begin();
  EXPECT_EQ(run(3000).changes, 0);
}

TEST_F(Learning, AMachineThatSlowsDownAsAWholeChangesNothing) {
  begin();
  run(200);
  ticks = {100, 200};
  EXPECT_EQ(run(300).changes, 0);
}

TEST_F(Learning, OneOutlierChangesNothing) {
  ticks = {10, 11};
  begin();
  for (int round = 0; round < 30; ++round) {
    ASSERT_EQ(run(29).changes, 0);  // With the outlier, that is out of step with the sends that are timed.
    ticks = round % 2 == 0 ? std::array{1000, 11} : std::array{10, 1};
    transfer();
    ticks = {10, 11};
  }
  EXPECT_FALSE((*job)[0].router().decisions().at(0).learned);
}

TEST_F(Learning, APathThatIsSlowOnlyUnderLoadChangesEverMoreRarely) {
  begin();
  int changes = 0;
  for (int round = 0; round < 400; ++round) {
    const int before = usual();
    ticks = before == kNear ? std::array{8, 2} : std::array{2, 8};
    for (int i = 0; i < 10; ++i) transfer();
    changes += usual() != before ? 1 : 0;
  }
  EXPECT_GE(changes, 2);
  EXPECT_LE(changes, 6);
}

TEST_F(Learning, ALateReceiveIsNotThePathsFault) {
  lateness = 200;
  begin();
  EXPECT_EQ(run(200).changes, 0);
  ticks[kNear] = 100;
  EXPECT_EQ(run(200).changes, 1) << "nor does it hide a slow path";
}

TEST_F(Learning, ComputingBetweenPollsIsNotThePathsFault) {
  for (const bool reads : {true, false}) {
    for (const int rank : {0, 1}) {
      computing = rank;
      begin(reads);
      EXPECT_EQ(run(150).changes, 0) << "rank " << rank << ", reads " << reads;
    }
  }
}

TEST_F(Learning, ForcedRoutesStayForced) {
  selector.preference.wants = [](const Candidate& one, std::size_t) { return one.route.rail == 1 + kNear; };
  ticks = {40, 2};
  begin();
  EXPECT_EQ(run(200).took[kFar], 0);
}

TEST_F(Learning, ReadsNoClockForSmallMessagesOrWhenOff) {
  for (const bool learns : {true, false}) {
    int readings = 0;
    const auto clock = [&] { return ++readings, now; };
    job = std::make_unique<Cluster>(ClusterOptions{
        .fabric = {.max_delay = 0, .full_percent = 0}, .selector = &selector, .learns = learns, .clock = clock});
    ASSERT_TRUE(job->connect_all());
    for (int i = 0; i < 30; ++i) transfer(learns ? kEagerLimit : kLarge);
    EXPECT_EQ(readings, 0);
  }
}

TEST_F(Learning, NeverSetsTheHostAgainstANodesOwnTransport) {
  static const FakeFabric kModel({.devices = 1});
  fairlead_transport of_node = *kModel.table();
  of_node.flags = FAIRLEAD_MEETS_ON_NODE;
  of_node.connect = [](fairlead_rail* rail, std::int32_t peer, const void*, std::size_t) {
    const std::string address = concat(peer, "/0");
    return kModel.table()->connect(rail, peer, address.data(), address.size());
  };
  const auto* host = static_cast<const fairlead_transport*>(fairlead_plugin_entry()->table);
  int readings = 0;
  job = std::make_unique<Cluster>(ClusterOptions{.has_fabric = false,
                                                 .fabric = {.devices = 1},
                                                 .more_transports = {{"node", &of_node, {0, 1}}, {"host", host, {}}},
                                                 .selector = &selector,
                                                 .learns = true,
                                                 .clock = [&] { return ++readings, now; }});
  for (int i = 0; i < 100; ++i) ASSERT_EQ(transfer(), kNear);
  EXPECT_EQ(readings, 0);
  EXPECT_EQ((*job)[0].candidates(1, {}).back().transport, "host");
  job.reset();
}

TEST_F(Learning, GoesOnAfterTimedSendsAreCancelledOrTruncated) {
  begin();
  for (int i = 0; i < 60; ++i) {
    Send send;
    send.buffer = Buffer::of(out.data(), kLarge);
    (*job)[0].start(send, 1);
    Receive receive;
    receive.buffer = Buffer::of(in.data(), i % 3 == 1 ? 0 : 100);
    i % 3 == 0 ? (*job)[0].cancel(send) : (*job)[1].start(receive);
    ASSERT_TRUE(job->settle() && send.done);
  }
  leaves_and_returns();
}

TEST_F(Learning, SpoilsNoMessageOnAFabricThatMisbehaves) {
  const auto erratic = [this] { return now += dice.up_to(3) * 1ns; };
  job = std::make_unique<Cluster>(ClusterOptions{.node_of = {0, 1, 2},
                                                 .fabric = {.failed_read_percent = 1, .failed_expose_percent = 10},
                                                 .selector = &selector,
                                                 .learns = true,
                                                 .clock = erratic});
  for (std::uint64_t round = 0; round < 60; ++round) {
    std::deque<Outgoing> sends;
    std::deque<Incoming> receives;
    for (int i = 0; i < 6; ++i) {
      const int from = i % 3;
      const int to = (from + 1 + static_cast<int>(dice.below(2))) % 3;
      const Envelope envelope{0, from, i};
      (*job)[from].start(sends.emplace_back((*job)[from], envelope, Shape{kLarge}, round), to);
      job->step(static_cast<int>(dice.up_to(8)));
      const Shape shape{.bytes = kLarge, .block = dice.percent(20) ? 1000U : 0U};
      (*job)[to].start(receives.emplace_back((*job)[to], envelope, shape, ~round));
    }
    ASSERT_TRUE(job->settle());
    for (int i = 0; i < 6; ++i) ASSERT_TRUE(sends[i].done && receives[i].got(sends[i]));
  }
  const std::vector<Traffic> traffic = (*job)[0].traffic();
  EXPECT_GT(std::ranges::count(traffic, "far", &Traffic::device), 0) << "the rival was tried";
}

std::vector<Measurement> times_of(Protocol protocol, std::initializer_list<double> microseconds) {
  std::vector<Measurement> all;
  for (const double time : microseconds) {
    all.push_back({route_name("wire", 1, {0, protocol, 960}), {std::size_t{8} << 4 * all.size(), time * 1us}});
  }
  return all;
}

class Profiles : public testing::Test {
 protected:
  void SetUp() override { std::filesystem::create_directories(folder); }
  void TearDown() override { std::filesystem::remove_all(folder); }

  std::string write(const std::string& name, const std::string& contents) {
    std::ofstream(folder + name) << contents;
    return folder + name;
  }

  const std::string folder = concat(testing::TempDir(), "/fairlead-profiles-", getpid(), "/");
  const Profile profile{"", "here", {times_of(Protocol::kCopy, {2}), times_of(Protocol::kRead, {0.25, 3000})}};
  const std::string text = profile_text(profile, "a box");
  std::vector<std::string> warnings;
};

TEST_F(Profiles, AreReadAsWritten) {
  const Profile read = read_profile(write("a", text));
  EXPECT_EQ(read.fingerprint, "here");
  EXPECT_EQ(read.measured[1].at(1).route, profile.measured[1][1].route);
  EXPECT_DOUBLE_EQ(read.measured[1].at(0).sample.time.count(), 0.25e-6);
  EXPECT_EQ(profile_text(read, "a box"), text);
}

TEST_F(Profiles, AreRefusedWhereverTheyAreCutOrADigitChanges) {
  for (std::size_t at = 0; at + 1 < text.size(); ++at) {
    EXPECT_THROW(read_profile(write("cut", text.substr(0, at))), Error) << at;
    if (text[at] < '0' || text[at] > '9') continue;
    std::string changed = text;
    changed[at] ^= 1;
    EXPECT_THROW(read_profile(write("changed", changed)), Error) << at;
  }
}

TEST_F(Profiles, OfOtherHardwareGetAWarningOnlyIfMeantForThis) {
  const std::string path = write("there.profile", text);
  const std::vector<Profile> found = read_profiles("", {folder}, warnings);
  EXPECT_EQ(profile_for("here", found, "", warnings), found.data());
  EXPECT_EQ(profile_for("elsewhere", found, "", warnings), nullptr);
  EXPECT_EQ(warnings.size(), 0U);
  EXPECT_EQ(profile_for("there", found, "", warnings), nullptr);
  EXPECT_EQ(profile_for("elsewhere", found, path, warnings), nullptr);
  EXPECT_EQ(warnings.size(), 2U);
}

TEST(Contradiction, TakesMostOfARoutesTimesBeingFarOff) {
  using enum Protocol;
  const auto thorough = times_of(kCopy, {1, 2, 4});
  EXPECT_FALSE(contradicts({}, thorough));
  EXPECT_FALSE(contradicts(times_of(kCopy, {2, 4, 8}), thorough));
  EXPECT_FALSE(contradicts(times_of(kCopy, {1, 200, 4}), thorough));
  EXPECT_TRUE(contradicts(times_of(kCopy, {1, 8, 16}), thorough));
  EXPECT_TRUE(contradicts(times_of(kCopy, {0.1, 0.2, 0.4}), thorough));
  EXPECT_TRUE(contradicts(times_of(kRead, {1, 2, 4}), thorough));
}

}  // namespace
}  // namespace fairlead::test
