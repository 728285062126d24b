// Jobs on a fabric whose cables fail, in simulated time.

#include <gtest/gtest.h>

#include <deque>

#include "base/text.h"
#include "support/cluster.h"
#include "support/messages.h"
#include "support/sanitized.h"

namespace fairlead::test {
namespace {

using enum Protocol;

constexpr unsigned kNear = 0, kFar = 1;
constexpr Seconds kLongestStall{5};

class FakeKnocker final : public Knocker {
 public:
  explicit FakeKnocker(const bool& is_cut) : is_cut_(is_cut) {}
  std::string address() const override { return "door"; }
  void meet(int, std::string_view address) override { has_met_ = address == "door"; }
  void knock(int) override {}
  void poll() override {}
  std::optional<std::string> why_cut(int) const override {
    return has_met_ && is_cut_ ? std::optional("nobody opens") : std::nullopt;
  }

 private:
  const bool& is_cut_;
  bool has_met_ = false;
};

class Failover : public testing::Test {
 protected:
  static ClusterOptions two_hosts(bool with_mpi = false) {
    ClusterOptions options{.node_of = {0, 1}, .time_per_step = Seconds(0.05)};
    options.fabric.disconnects = true;
    options.fabric.max_delay = 1;
    if (with_mpi) {
      options.more_transports = {{"mpi", static_cast<const fairlead_transport*>(fairlead_plugin_entry()->table), {}}};
    }
    return options;
  }

  void SetUp() override { testing::internal::CaptureStderr(); }
  void TearDown() override { testing::internal::GetCapturedStderr(); }

  /// What the job has printed since the last call.
  static std::string printed() {
    std::string text = testing::internal::GetCapturedStderr();
    testing::internal::CaptureStderr();
    return text;
  }

  void begin(ClusterOptions options) {
    job = std::make_unique<Cluster>(std::move(options));
    ASSERT_TRUE(job->connect_all());
  }

  void wait(Seconds time) {
    for (const Seconds end = job->simulated_time() + time; job->simulated_time() < end;) job->step();
  }

  /// By the table's choice.
  bool delivers(int from, int to, std::size_t bytes) {
    Outgoing send((*job)[from], {0, from, 0}, {bytes}, ++seeds);
    Incoming receive((*job)[to], {0, from, 0}, {bytes}, ++seeds);
    (*job)[from].start(send, to);
    (*job)[to].start(receive);
    return job->run_until([&] { return send.done && receive.done; }) && receive.got(send);
  }

  bool is_offered(int rank, int peer, unsigned device) {
    return std::ranges::any_of((*job)[rank].candidates(peer, {}),
                               [&](const Candidate& one) { return one.route.rail == 1 + device; });
  }

  std::uint64_t bytes_over(std::string_view device) {
    std::uint64_t bytes = 0;
    for (const Traffic& traffic : (*job)[0].traffic()) bytes += traffic.device == device ? traffic.bytes : 0;
    return bytes;
  }

  std::unique_ptr<Cluster> job;
  std::uint64_t seeds = 0;
};

struct Exchange {
  const char* name;
  Protocol protocol;
  std::size_t bytes;
  bool synchronous = false;
  std::size_t block = 0;  ///< Of the receive, if it is strided.
  bool is_cancelled = false;
};

void PrintTo(const Exchange& exchange, std::ostream* out) { *out << exchange.name; }

class EveryStep : public Failover, public testing::WithParamInterface<Exchange> {
 protected:
  /// A message by the protocol, with a small one behind it that must neither overtake it nor come twice.
  void exchange(unsigned device) {
    const Exchange& what = GetParam();
    Engine& sender = (*job)[0];
    Engine& receiver = (*job)[1];
    Outgoing first(sender, {0, 0, 1}, {what.bytes}, ++seeds);
    Outgoing second(sender, {0, 0, 2}, {8}, ++seeds);
    Incoming for_first(receiver, {0, kAny, kAny}, {.bytes = what.bytes, .block = what.block}, ++seeds);
    Incoming for_second(receiver, {0, kAny, kAny}, {8}, ++seeds);
    first.synchronous = what.synchronous;
    const Route route{static_cast<std::uint8_t>(1 + device), what.protocol, 960, what.protocol == kStripe ? 0b110U : 0};
    sender.start(first, 1, &route);
    sender.start(second, 1);
    if (what.is_cancelled) {
      ASSERT_TRUE(job->run_until([&] { return first.phase != Send::Phase::kQueued; }));
      sender.cancel(first);
      ASSERT_TRUE(job->run_until([&] { return first.done; }));
      ASSERT_TRUE(first.cancelled);
    } else {
      receiver.start(for_first);
    }
    receiver.start(for_second);
    ASSERT_TRUE(job->run_until([&] {
      if (first.done) first.user.overwrite();
      return first.done && second.done && for_second.done && (what.is_cancelled || for_first.done);
    }));
    ASSERT_TRUE(what.is_cancelled || for_first.got(first));
    ASSERT_TRUE(for_second.got(second));
    stall = job->simulated_time() - start;

    // What the cable held comes late, and must change nothing.
    job->fabric().plug_in(device);
    job->step(3);
    ASSERT_TRUE(job->run_until([&] { return is_offered(0, 1, device) && is_offered(1, 0, device); }));
    ASSERT_TRUE(job->settle());
    ASSERT_TRUE(what.is_cancelled || for_first.got(first));
    ASSERT_EQ(receiver.probe({0, kAny, kAny}), nullptr);
    ASSERT_EQ(job->fabric().usage().exposures, 0U);
  }

  Seconds start{};
  Seconds stall{};
};

TEST_P(EveryStep, MayFailAndNothingIsLostRepeatedOrReordered) {
  constexpr unsigned kFaults = kIsSanitized ? 250 : 1000;
  unsigned noticed = 0;
  for (unsigned faults = 0, seed = 0; faults < kFaults; ++seed) {
    Dice dice(seed);
    ClusterOptions options = two_hosts(dice.percent(50));
    options.seed = seed;
    options.fabric.window = 64;
    // With one cable, `mpi` has to take over.
    if (!options.more_transports.empty() && GetParam().protocol != kStripe && dice.percent(50))
      options.fabric.devices = 1;
    ASSERT_NO_FATAL_FAILURE(begin(options));
    const Fault fault{static_cast<unsigned>(dice.below(options.fabric.devices)), static_cast<Fault::Kind>(seed % 3),
                      dice.percent(25) ? static_cast<int>(dice.below(2)) : -1};
    const std::size_t before = job->fabric().usage().steps;
    ASSERT_NO_FATAL_FAILURE(exchange(fault.device));
    const std::size_t steps = job->fabric().usage().steps - before;

    for (std::size_t step = 0; step <= steps; ++step, ++faults) {
      SCOPED_TRACE(concat("seed ", seed, ", step ", step, " of ", steps));
      job->fabric().unplug(fault, step);
      start = job->simulated_time();
      ASSERT_NO_FATAL_FAILURE(exchange(fault.device));
      if (stall > kLongestStall) ADD_FAILURE() << "stalled for " << stall.count() << " s";
    }
    for (const int rank : {0, 1}) {
      for (const fairlead::Failover& failover : (*job)[rank].failovers()) noticed += failover.times;
    }
  }
  EXPECT_GT(noticed, kFaults / 4);
}

INSTANTIATE_TEST_SUITE_P(Protocols, EveryStep,
                         testing::Values(Exchange{"inline", kInline, 100}, Exchange{"synchronous", kInline, 100, true},
                                         Exchange{"eager", kEager, 3000}, Exchange{"copy", kCopy, 3000},
                                         Exchange{"read", kRead, 3000},
                                         Exchange{"read_into_strides", kRead, 3000, false, 500},
                                         Exchange{"stripe", kStripe, 40'000},
                                         Exchange{"stripe_into_strides", kStripe, 40'000, false, 5000},
                                         Exchange{"cancel", kRead, 3000, false, 0, true}),
                         testing::PrintToStringParamName());

TEST_F(Failover, ACutCableGivesOneWarningAndIsUsedAgainOnceItIsBack) {
  ClusterOptions options = two_hosts();
  options.node_of = {0, 0, 1, 1};
  begin(options);
  job->fabric().unplug({kNear});
  for (const auto& [from, to] : {std::pair{1, 3}, {2, 0}, {3, 1}, {0, 2}}) EXPECT_TRUE(delivers(from, to, 100));
  EXPECT_FALSE(is_offered(0, 2, kNear));
  wait(Seconds(20));
  const std::string warning = printed();
  EXPECT_EQ(std::ranges::count(warning, '\n'), 1) << warning;
  for (const char* words : {"over fake (near) failed: it is silent", "Going on over fake (far)"}) {
    EXPECT_NE(warning.find(words), std::string::npos) << warning;
  }

  job->fabric().plug_in(kNear);
  wait(Seconds(6));
  const std::uint64_t before = bytes_over("near");
  EXPECT_TRUE(delivers(0, 2, 100));
  EXPECT_EQ(bytes_over("near"), before + 100);
  EXPECT_EQ(printed(), "");
  const fairlead::Failover failover = (*job)[0].failovers().at(0);
  EXPECT_TRUE(failover.device == "near" && failover.times == 1 && failover.is_back);
}

TEST_F(Failover, APingPongStallsOnceAndBriefly) {
  begin(two_hosts(true));
  ASSERT_TRUE(delivers(0, 1, 8));
  job->fabric().unplug({kNear});
  const Seconds start = job->simulated_time();
  ASSERT_TRUE(delivers(0, 1, 8) && delivers(1, 0, 8));
  EXPECT_LT(job->simulated_time() - start, Seconds(3));
}

TEST_F(Failover, APeerThatComputesForAnHourIsNoFailure) {
  const bool is_cut = false;
  for (const bool with_mpi : {false, true}) {
    ClusterOptions options = two_hosts(with_mpi);
    options.time_per_step = Seconds(0.1);
    options.make_knocker = [&] { return std::make_unique<FakeKnocker>(is_cut); };
    begin(options);
    Outgoing send((*job)[0], {0, 0, 7}, {3000}, 1);
    (*job)[0].start(send, 1);
    job->asleep = 1;
    wait(Seconds(3600));
    job->asleep = -1;
    EXPECT_TRUE(delivers(0, 1, 100'000));
    EXPECT_TRUE((*job)[0].failovers().empty() && (*job)[1].failovers().empty());
  }
  EXPECT_EQ(printed(), "");
}

TEST_F(Failover, OneErrorOnTheOnlyLinkToABusyPeerDoesNotEndTheJob) {
  ClusterOptions options = two_hosts();
  options.fabric.devices = 1;
  begin(options);
  job->asleep = 1;
  job->fabric().unplug({kNear, Fault::kErrors});
  wait(Seconds(1));
  job->fabric().plug_in(kNear);
  wait(Seconds(100));
  job->asleep = -1;
  EXPECT_TRUE(delivers(0, 1, 100'000));
}

TEST_F(Failover, AShortOutageOfTheOnlyLinkToABusyPeerDoesNotEndTheJob) {
  ClusterOptions options = two_hosts();
  options.fabric.devices = 1;
  begin(options);
  job->asleep = 1;
  job->fabric().unplug({kNear, Fault::kErrors});
  wait(Seconds(12));
  job->fabric().plug_in(kNear);
  wait(Seconds(100));
  job->asleep = -1;
  EXPECT_TRUE(delivers(0, 1, 100'000));
}

TEST_F(Failover, ALinkWithSecondsOfTrafficQueuedIsNoFailure) {
  for (const int replies : {1, 200}) {
    ClusterOptions options = two_hosts(true);
    options.fabric.window = SIZE_MAX;
    options.fabric.bytes_per_poll = {8000, 0};
    begin(options);
    std::deque<Outgoing> sends;
    for (const auto& [from, count] : {std::pair{0, 200}, {1, replies}}) {
      for (int i = 0; i < count; ++i) {
        (*job)[from].start(sends.emplace_back((*job)[from], Envelope{0, from, 0}, Shape{8000}, ++seeds), 1 - from);
      }
    }
    ASSERT_TRUE(job->settle());
    EXPECT_TRUE((*job)[0].failovers().empty() && (*job)[1].failovers().empty()) << replies;
  }
  EXPECT_EQ(printed(), "");
}

TEST_F(Failover, AWholeWindowThatArrivedUnacknowledgedDoesNotStopTheSender) {
  ClusterOptions options = two_hosts(true);
  options.fabric.devices = 1;
  options.fabric.window = SIZE_MAX;
  options.fabric.full_percent = 0;
  begin(options);
  Outgoing send((*job)[0], {}, {3 * Journal::kWindowBytes / 2}, 1);
  Incoming receive((*job)[1], {}, {send.payload.size()}, 2);
  const Route route{1 + kNear, kCopy, 8192};
  (*job)[0].start(send, 1, &route);
  (*job)[1].start(receive);
  ASSERT_TRUE(job->run_until([&] { return send.phase == Send::Phase::kStreaming; }));
  job->fabric().unplug({kNear, Fault::kDrops, 1});
  job->step(5);
  job->fabric().unplug({kNear, Fault::kErrors});
  ASSERT_TRUE(job->run_until([&] { return send.done && receive.done; }));
  EXPECT_TRUE(receive.got(send));
}

TEST_F(Failover, RanksThatTestEveryTenMillisecondsStallNoLonger) {
  Clock::time_point now;
  ClusterOptions options = two_hosts();
  options.time_per_step = {};
  options.clock = [&] { return now; };
  begin(options);
  const auto test = [&] {
    now += std::chrono::milliseconds(10);
    for (const int rank : {0, 1}) (*job)[rank].progress();
  };
  job->fabric().unplug({kNear});
  Outgoing send((*job)[0], {}, {8}, 1);
  Incoming receive((*job)[1], {}, {8}, 2);
  (*job)[0].start(send, 1);
  (*job)[1].start(receive);
  const Clock::time_point start = now;
  while (!receive.done && now - start < Seconds(100)) test();
  EXPECT_TRUE(receive.got(send));
  EXPECT_LT(Seconds(now - start).count(), kLongestStall.count());
}

TEST_F(Failover, ALinkThatLeadsNowhereIsNeitherUsedNorMentioned) {
  job = std::make_unique<Cluster>(two_hosts());
  job->fabric().unplug({kNear});
  ASSERT_TRUE(job->connect_all());
  EXPECT_LT(job->simulated_time(), Seconds(2));
  EXPECT_TRUE(delivers(0, 1, 100'000));
  wait(Seconds(60));
  EXPECT_EQ(bytes_over("near"), 0U);
  EXPECT_EQ(printed(), "");
}

TEST_F(Failover, WhatIsUnacknowledgedIsBounded) {
  ClusterOptions options = two_hosts();
  options.fabric.window = SIZE_MAX;
  begin(options);
  job->asleep = 1;
  const Bytes payload(8000);
  std::size_t sent = 0;
  for (int i = 0; i < 2000; ++i) sent += (*job)[0].try_send(1, {}, Buffer::of(payload.data(), 8000)) ? 8000 : 0;
  EXPECT_GT(sent, Journal::kWindowBytes / 2);
  EXPECT_LT(sent, Journal::kWindowBytes);
}

TEST_F(Failover, AnExcludedDeviceIsNotOpened) {
  ClusterOptions options = two_hosts();
  options.allows_device = [](std::string_view device) { return device != "near"; };
  begin(options);
  EXPECT_TRUE(delivers(0, 1, 100));
  EXPECT_EQ(bytes_over("far"), 100U);
  EXPECT_EQ(job->fabric().usage().connections, 2U);
}

class NoPath : public Failover {
 protected:
  void SetUp() override {}
  void TearDown() override {}

  void cut_both(Fault::Kind kind) {
    for (const unsigned device : {kNear, kFar}) job->fabric().unplug({device, kind});
  }
};

TEST_F(NoPath, ErrorsOnEveryLinkEndTheJob) {
  begin(two_hosts());
  cut_both(Fault::kErrors);
  EXPECT_DEATH(wait(Seconds(30)),
               "no path is left from rank 0 to rank 1. fake .near.: the cable was cut; fake .far.: the cable was cut");
}

TEST_F(NoPath, SilenceEndsTheJobOnlyOnceThePeersKernelIsSilentToo) {
  bool is_cut = false;
  ClusterOptions options = two_hosts(true);
  options.make_knocker = [&] { return std::make_unique<FakeKnocker>(is_cut); };
  begin(options);
  job->asleep = 1;
  cut_both(Fault::kDrops);
  wait(Seconds(100));
  is_cut = true;
  EXPECT_DEATH(wait(Seconds(30)),
               "no path is left from rank 0 to rank 1.*near.*far.*mpi .host.: no answer; nobody opens");
}

TEST_F(NoPath, APeerThatAnswersIsNotGivenUpWhateverItsKernelSays) {
  const bool is_cut = true;
  ClusterOptions options = two_hosts(true);
  options.make_knocker = [&] { return std::make_unique<FakeKnocker>(is_cut); };
  begin(options);
  wait(Seconds(100));
  EXPECT_TRUE(delivers(0, 1, 100));
}

}  // namespace
}  // namespace fairlead::test
