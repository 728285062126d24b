// The engine's protocols, one situation at a time.

#include <gtest/gtest.h>
#include <malloc.h>

#include <deque>

#include "engine/greeting.h"
#include "engine/measure.h"
#include "support/cluster.h"
#include "support/messages.h"
#include "transport/reason.h"

namespace fairlead::test {
namespace {

using wire::Kind;
using enum Protocol;

constexpr unsigned kNear = 0, kFar = 1;  // The fabric's devices.
constexpr std::size_t kLarge = 100'000;
constexpr auto kGpu = FAIRLEAD_MEMORY_GPU;

TransportUse mpi_transport() {
  return {"mpi", static_cast<const fairlead_transport*>(fairlead_plugin_entry()->table), {}};
}

/// Rank 0 sends to rank 1, unless a test says otherwise.
class EngineTest : public testing::Test {
 protected:
  void begin(ClusterOptions options = {}, bool connected = true) {
    job = std::make_unique<Cluster>(std::move(options));
    if (connected) {
      ASSERT_TRUE(job->connect_all());
    }
  }

  Engine& rank(int index) { return (*job)[index]; }

  Outgoing& prepare(int tag, const Shape& shape, int from = 0) {
    return sends.emplace_back(rank(from), Envelope{0, from, tag}, shape, ++seeds);
  }
  Outgoing& send(int tag, const Shape& shape, int from = 0, int to = 1) {
    Outgoing& send = prepare(tag, shape, from);
    rank(from).start(send, to);
    return send;
  }
  Outgoing& send_by(unsigned device, Protocol protocol, Outgoing& send) {
    const Route route{static_cast<std::uint8_t>(1 + device), protocol, 960};
    rank(0).start(send, 1, &route);
    return send;
  }
  Incoming& receive(int tag, const Shape& shape, int at = 1) {
    Incoming& receive = receives.emplace_back(rank(at), Envelope{0, kAny, tag}, shape, ++seeds);
    rank(at).start(receive);
    return receive;
  }

  /// Receives that message now, and tells whether both ends finish well.
  bool delivers(const Outgoing& send, int to = 1) {
    const Incoming& incoming = receive(send.envelope.tag, {send.payload.size()}, to);
    return job->settle() && send.done && incoming.got(send);
  }

  std::uint64_t messages_by(Protocol protocol) {
    std::uint64_t messages = 0;
    for (const Traffic& traffic : rank(0).traffic()) messages += traffic.protocol == protocol ? traffic.messages : 0;
    return messages;
  }

  template <typename Header>
  void inject(int from, const Header& header, std::size_t payload = 0) {
    Bytes fragment(sizeof header + payload);
    std::memcpy(fragment.data(), &header, sizeof header);
    job->fabric().inject(from, from == 0 ? 1 : 0, kNear, std::move(fragment));
  }

  void expect_end_of_job(const std::function<void()>& cause, const char* message) {
    EXPECT_DEATH((cause(), job->step(100)), message);
  }

  std::uint64_t seeds = 0;
  std::deque<Outgoing> sends;
  std::deque<Incoming> receives;
  std::unique_ptr<Cluster> job;
};

using Ordering = EngineTest;

TEST_F(Ordering, MessagesThatOvertakeWaitForTheirTurn) {
  begin();
  job->fabric().hold(kFar);
  send_by(kFar, kInline, prepare(1, {10}));
  for (const Protocol protocol : {kInline, kEager, kCopy, kRead}) send_by(kNear, protocol, prepare(2, {900}));
  const Incoming& second = receive(2, {900});
  job->step(100);
  EXPECT_FALSE(second.done);
  EXPECT_EQ(rank(1).probe({0, kAny, kAny}), nullptr);

  job->fabric().hold(kFar, false);
  ASSERT_TRUE(job->settle());
  EXPECT_TRUE(second.got(sends[1]));
  for (const int index : {0, 2, 3, 4}) {
    const Incoming& next = receive(kAny, {900});
    EXPECT_TRUE(job->settle() && next.got(sends[index])) << index;
  }
}

TEST_F(Ordering, AMessageCancelledBeforeItsTurnLeavesNoGap) {
  begin();
  job->fabric().hold(kFar);
  const Outgoing& first = send_by(kFar, kInline, prepare(1, {10}));
  Outgoing& second = send_by(kNear, kRead, prepare(1, {kLarge}));
  const Outgoing& third = send_by(kNear, kInline, prepare(1, {30}));
  job->step(100);
  rank(0).cancel(second);
  ASSERT_TRUE(job->run_until([&] { return second.done; }));
  EXPECT_TRUE(second.cancelled);
  job->fabric().hold(kFar, false);
  EXPECT_TRUE(delivers(first) && delivers(third));
}

TEST_F(Ordering, ASynchronousSendWaitsForItsMatchByEveryProtocol) {
  begin();
  for (const Protocol protocol : {kInline, kEager, kCopy, kRead}) {
    for (const std::size_t bytes : {0, 900}) {
      Outgoing& send = prepare(1, {bytes});
      send.synchronous = true;
      send_by(kNear, protocol, send);
      EXPECT_TRUE(job->settle() && !send.done && delivers(send)) << name_of(protocol) << bytes;
    }
  }
}

TEST_F(Ordering, AContinuationRunsOnlyFromProgress) {
  struct Counter final : Continuation {
    void resume(Operation&) override { ++runs; }
    int runs = 0;
  } counter;
  begin();
  Incoming& cancelled = receive(1, {8}, 0);
  cancelled.continuation = &counter;
  rank(0).cancel(cancelled);
  const Outgoing& large = send(1, {1 << 20});
  rank(0).try_send(1, large.envelope, large.buffer);
  EXPECT_EQ(counter.runs, 0);
  EXPECT_TRUE(delivers(large));
  EXPECT_EQ(counter.runs, 1);
}

class Budget : public EngineTest {
 protected:
  static constexpr std::size_t kBudget = 200'000;

  /// Sends as a loop of blocking sends would, and returns the first send that waits for its receive.
  Outgoing* flood(std::size_t bytes) {
    for (int i = 0; i < 5000; ++i) {
      Outgoing& next = send(1, {bytes});
      if (!job->run_until([&] { return next.done; })) return &next;
      rank(1).progress();
    }
    return nullptr;
  }
};

TEST_F(Budget, StopsAFloodAndLetsItResume) {
  begin({.unexpected_budget = kBudget});
  for (const std::size_t bytes : {0, 4000, 8192}) {
    ASSERT_NE(flood(bytes), nullptr);
    EXPECT_GT(rank(1).unexpected_bytes(), kBudget);
    EXPECT_LT(rank(1).unexpected_bytes(), kBudget + (512 << 10));
    for (; !sends.empty(); sends.pop_front()) ASSERT_TRUE(delivers(sends.front()));
    EXPECT_EQ(rank(1).unexpected_bytes(), 0U);
  }
  const Outgoing& buffered = send(1, {4000});
  EXPECT_TRUE(job->settle() && buffered.done);
}

TEST_F(Budget, IsHeardByARankThatOnlySends) {
  begin({.fabric = {.window = SIZE_MAX, .full_percent = 0}, .unexpected_budget = kBudget});
  const Outgoing& small = prepare(1, {1000});
  int sent = 0;
  for (; sent < 10'000 && rank(0).try_send(1, small.envelope, small.buffer); ++sent) rank(1).progress();
  EXPECT_LT(sent, 3000);
}

TEST_F(Budget, NeverHoldsBackAnEnvelope) {
  begin({.unexpected_budget = kBudget});
  ASSERT_NE(flood(4000), nullptr);
  const std::size_t held = rank(1).unexpected_bytes();
  for (int i = 0; i < 1000; ++i) send(1, {4000});
  EXPECT_TRUE(delivers(send(2, {8})));
  EXPECT_EQ(rank(1).unexpected_bytes(), held);
}

using Reads = EngineTest;

TEST_F(Reads, CarryALargeMessageWithoutFragments) {
  begin();
  EXPECT_TRUE(delivers(send(1, {kLarge})));
  EXPECT_EQ(messages_by(kRead), 1U);
  EXPECT_EQ(job->balance().sent, 2U);
  EXPECT_EQ(job->fabric().usage().exposures, 0U);
}

TEST_F(Reads, DoNotHoldUpTheReadersOwnOffers) {
  begin();
  EXPECT_TRUE(delivers(send(1, {kLarge})));
  const Outgoing& first = send(2, {kLarge});
  job->step(50);
  const auto& incoming = receive(2, {kLarge});
  std::vector<std::byte> answer(1 << 20);
  // Each large send starts with this attempt.
  for (int i = 0; i < 50; ++i)
    EXPECT_FALSE(rank(1).try_send(0, first.envelope, Buffer::of(answer.data(), answer.size())));
  EXPECT_FALSE(incoming.done);
  EXPECT_TRUE(job->settle() && incoming.got(first));
}

TEST_F(Reads, FallBackToACopyWhenRefusedAndAreNotTriedAgain) {
  begin({.fabric = {.failed_read_percent = 100}});
  for (int i = 0; i < 5; ++i) EXPECT_TRUE(delivers(send(1, {kLarge})));
  EXPECT_EQ(job->fabric().usage().reads, 2U);  // One on each rail.
  EXPECT_EQ(messages_by(kCopy), 5U);
}

TEST_F(Reads, FallBackToACopyWithoutAKeyThatFits) {
  for (const FabricOptions& fabric : {FabricOptions{.failed_expose_percent = 100}, FabricOptions{.key_bytes = 9000}}) {
    begin({.fabric = fabric});
    EXPECT_TRUE(delivers(send(1, {kLarge})));
    EXPECT_EQ(messages_by(kCopy), 1U);
    EXPECT_EQ(job->fabric().usage().exposures, 0U);
  }
}

class AbsentSender : public EngineTest {
 protected:
  /// A pipelined copy, whose sender polls this often and then computes.
  Outgoing& leave_after(int steps, unsigned failed_read_percent = 0, bool nonblocking = true) {
    begin({.fabric = {.failed_read_percent = failed_read_percent}, .time_per_step = Seconds(1e-3)});
    Outgoing& send = prepare(1, {kLarge});
    send.nonblocking = nonblocking;
    send_by(kNear, kCopy, send);
    while (job->balance().sent == job->balance().arrived) job->step();
    receive(1, {kLarge});
    job->step(steps);
    job->asleep = 0;
    job->step(300);
    return send;
  }

  bool ends_well_on_return(const Outgoing& send) {
    job->asleep = -1;
    return job->settle() && send.done && receives.back().got(send) && job->fabric().usage().exposures == 0;
  }
};

TEST_F(AbsentSender, HoldsUpNoReceiveWheneverItLeaves) {
  for (int steps = 0; steps < 60; ++steps) {
    const Outgoing& send = leave_after(steps);
    EXPECT_TRUE(receives.back().got(send)) << steps;
    EXPECT_TRUE(ends_well_on_return(send)) << steps;
  }
}

TEST_F(AbsentSender, IgnoresAGrantThatTheReceiptOvertook) {
  begin();
  Outgoing& send = prepare(1, {kLarge});
  send.nonblocking = true;
  send_by(kNear, kCopy, send);
  job->step(50);
  inject(1, wire::LongHeader{{Kind::kMatched, send.number}, {}, kLarge});
  inject(1, wire::LongHeader{{Kind::kGrant, send.number}, {}, kLarge});
  job->step(100);
  EXPECT_TRUE(send.done);
  EXPECT_EQ(job->fabric().usage().exposures, 0U);
}

TEST_F(AbsentSender, IsCountedAsARead) {
  EXPECT_TRUE(ends_well_on_return(leave_after(0)));
  EXPECT_EQ(messages_by(kRead), 1U);
}

TEST_F(AbsentSender, TriesACopyMoreRarelyEachTimeThatOneStalls) {
  EXPECT_TRUE(ends_well_on_return(leave_after(0)));
  for (const bool is_copy : {false, true, false, false, true}) {
    Outgoing& send = prepare(1, {kLarge});
    send.nonblocking = true;
    send_by(kNear, kCopy, send);
    while (job->balance().sent == job->balance().arrived) job->step();
    EXPECT_EQ(send.route.protocol == kCopy, is_copy);
    job->asleep = 0;
    receive(1, {kLarge});
    job->step(300);
    EXPECT_TRUE(ends_well_on_return(send));
  }
}

TEST_F(AbsentSender, FinishesTheCopyIfTheReadIsRefused) {
  for (int steps = 0; steps < 60; steps += 3) {
    EXPECT_TRUE(ends_well_on_return(leave_after(steps, 100))) << steps;
    EXPECT_EQ(messages_by(kCopy), 1U);
  }
}

TEST_F(AbsentSender, IsNotExpectedOfABlockingSend) {
  const Outgoing& send = leave_after(0, 0, false);
  EXPECT_FALSE(receives.back().done);
  EXPECT_TRUE(ends_well_on_return(send));
  EXPECT_EQ(job->fabric().usage().reads, 0U);
}

using DeviceMemory = EngineTest;

TEST_F(DeviceMemory, FaultsWhenTheCpuTouchesIt) {
  const Allocation device(kGpu, Bytes(8));
  EXPECT_DEATH(*static_cast<volatile std::byte*>(device.address()) = std::byte{1}, "");
}

TEST_F(DeviceMemory, IsReadInPlaceByTheRailThatCan) {
  begin();
  const Incoming& incoming = receive(1, {kLarge, kGpu});
  const Outgoing& outgoing = send(1, {kLarge, kGpu});
  EXPECT_TRUE(job->settle() && incoming.got(outgoing));
  EXPECT_EQ(job->memory().usage().copies, 0U);
  EXPECT_EQ(rank(0).traffic().at(0).device, "far");
}

TEST_F(DeviceMemory, IsStagedElsewhereEvenWithNoStagingMemoryLeft) {
  for (const std::size_t staging_bytes : {SIZE_MAX, std::size_t{0}}) {
    begin({.fabric = {.devices = 1}, .memory = {.staging_bytes = staging_bytes}});
    for (const Shape& shape : {Shape{8, kGpu}, Shape{kLarge, kGpu}, Shape{kLarge, kGpu, 999, true}}) {
      const Outgoing& outgoing = send(1, shape);
      const Incoming& incoming = receive(1, {shape.bytes - 1, kGpu, 500});
      EXPECT_TRUE(job->settle() && outgoing.done && incoming.got(outgoing) && incoming.truncated());
    }
    EXPECT_EQ(job->memory().usage().refusals, staging_bytes == 0 ? 6U : 0U);
    EXPECT_EQ(job->memory().usage().staging_bytes, 0U);
  }
}

TEST_F(DeviceMemory, AFailedCopyEndsTheJob) {
  begin({.memory = {.copies_fail = true}});
  expect_end_of_job([&] { send(1, {8, kGpu}); }, "a copy to or from device memory failed: the device is gone");
}

using Connecting = EngineTest;

TEST_F(Connecting, HappensOnFirstUseAndOnlyForThatPair) {
  begin({.ranks = 5}, false);
  job->step(50);
  EXPECT_EQ(job->fabric().usage().connections, 0U);
  EXPECT_FALSE(rank(0).is_connected(1));
  EXPECT_TRUE(delivers(send(1, {8})));
  EXPECT_TRUE(rank(0).is_connected(1) && rank(1).is_connected(0));
  EXPECT_EQ(job->fabric().usage().connections, 4U);
}

TEST_F(Connecting, BothEndsMayGreetAtOnce) {
  begin({}, false);
  const Outgoing& there = send(1, {kLarge});
  const Outgoing& back = send(1, {kLarge}, 1, 0);
  EXPECT_TRUE(delivers(there) && delivers(back, 0));
  EXPECT_EQ(job->fabric().usage().connections, 4U);
}

TEST_F(Connecting, EachDirectionTakesTheRailThatReaches) {
  begin({.fabric = {.reaches = [](int from, int, unsigned device) { return device == (from == 0 ? kFar : kNear); }}});
  EXPECT_TRUE(delivers(send(1, {kLarge})) && delivers(send(1, {kLarge}, 1, 0), 0));
  EXPECT_EQ(rank(0).traffic().at(0).device, "far");
}

TEST_F(Connecting, AnUnreachablePeerEndsTheJob) {
  begin({.node_of = {0, 1}, .fabric = {.reaches = [](int, int, unsigned) { return false; }}}, false);
  expect_end_of_job([&] { send(1, {8}); }, "on another node, is unreachable: only fake .near., fake .far. can be used");
}

TEST_F(Connecting, WithNoTransportARankReachesOnlyItself) {
  begin({.has_fabric = false}, false);
  EXPECT_TRUE(delivers(send(1, {kLarge}, 0, 0), 0));
  EXPECT_NE(rank(1).find_unreachable().value_or("").find("rank 0, on this node, is unreachable"), std::string::npos);
  expect_end_of_job([&] { send(1, {8}); }, "no transport is open. Allow more in FAIRLEAD_TRANSPORTS");
}

TEST_F(Connecting, AMalformedGreetingEndsTheJob) {
  begin({}, false);
  const std::string whole = encode_greeting({{"fake", "0/0"}});
  for (const std::size_t bytes : {std::size_t{2}, std::size_t{8}, whole.size() - 1}) {
    expect_end_of_job([&] { job->host().pipe(0).send(1, kGreetingTag, whole.data(), bytes, false); },
                      "rank 0 sent a malformed list of addresses");
  }
}

using Opening = EngineTest;

fairlead_transport transport_that_will_not_open(std::uint32_t flags) {
  fairlead_transport table = *mpi_transport().table;
  table.flags = flags;
  table.open = [](auto, auto, auto, auto, fairlead_reason* why) -> fairlead_rail* {
    give_reason(why, "no driver");
    return nullptr;
  };
  return table;
}

TEST_F(Opening, ARailThatFailsIsLeftOutWithAWarning) {
  const fairlead_transport broken = transport_that_will_not_open(0);
  testing::internal::CaptureStderr();
  begin({.more_transports = {{"broken", &broken, {}}}});
  EXPECT_TRUE(testing::internal::GetCapturedStderr().starts_with("fairlead: going without broken: no driver\n"));
  EXPECT_TRUE(delivers(send(1, {kLarge})));
}

TEST_F(Opening, ARailOnThePipeMustOpenAndHaveItsOwnTags) {
  const fairlead_transport broken = transport_that_will_not_open(FAIRLEAD_USES_PIPE);
  EXPECT_DEATH(begin({.more_transports = {{"broken", &broken, {}}}}), "broken: no driver");
  EXPECT_DEATH(begin({.more_transports = {mpi_transport(), mpi_transport()}}), "would share tags");
}

TEST_F(Opening, ThePipeCarriesMessagesBeforeAnyGreetingIsAnswered) {
  begin({.more_transports = {mpi_transport()}}, false);
  const Outgoing& first = send(1, {8});
  EXPECT_TRUE(first.done && delivers(first));
  EXPECT_EQ(rank(0).traffic().at(0).transport, "mpi");
}

TEST_F(Opening, MeasurementsReplaceStartingCosts) {
  begin();
  const Buffer small = Buffer::of(nullptr, 8);
  const Candidate before = rank(0).candidates(1, small).front();
  const std::vector<Measurement> slow = {{rank(0).router().name_of(before.route), {8, Seconds(1)}}};
  rank(0).router().learn(false, slow);
  EXPECT_EQ(rank(0).candidates(1, small).front().cost.at(8), before.cost.at(8));
  rank(0).router().learn(true, slow);
  EXPECT_DOUBLE_EQ(rank(0).candidates(1, small).front().cost.at(8).count(), 1);
  EXPECT_TRUE(rank(0).router().decisions().at(0).measured);
  EXPECT_TRUE(delivers(send(1, {8})));
}

using Failure = EngineTest;

TEST_F(Failure, ALostPeerOrRailEndsTheJob) {
  begin();
  expect_end_of_job([&] { job->fabric().cut(0, kFar, 1); }, "fairlead: lost rank 1 on fake .far.: the cable was cut");
  expect_end_of_job([&] { job->fabric().cut(0, kNear, FAIRLEAD_ANY_PEER); }, "lost every peer on fake .near.");
}

TEST_F(Failure, ADamagedFragmentEndsTheJob) {
  using wire::DataHeader, wire::Lead, wire::LongHeader, wire::ShortHeader;
  begin();
  const auto eager = [&] { inject(0, LongHeader{{Kind::kEager, 0}, {}, 200}, 64); };
  const auto awaited_eager = [&] { receive(0, {200}), eager(); };
  const std::vector<std::function<void()>> damages = {
      [&] { inject(0, char{}); },
      [&] { inject(0, Lead(Kind::kInline, 0)); },
      [&] { inject(0, Lead(Kind::kData, 0)); },
      [&] {
        inject(0, ShortHeader{{Kind::kOffer, 0}, {}});
      },
      [&] {
        inject(0, LongHeader{{static_cast<Kind>(99), 0}, {}});
      },
      [&] { inject(2, ShortHeader{}); },
      [&] { inject(-1, ShortHeader{}); },
      [&] { inject(0, ShortHeader{}), inject(0, ShortHeader{}); },
      [&] {
        inject(0, ShortHeader{{Kind::kInline, 5}, {}}), inject(0, ShortHeader{{Kind::kInline, 5}, {}});
      },
      [&] {
        inject(0, LongHeader{{Kind::kEager, 0}, {}, 10}, 11);
      },
      [&] {
        inject(0, LongHeader{{Kind::kEager, 0}, {}, SIZE_MAX});
      },
      [&] {
        inject(0, DataHeader{{Kind::kData, 0}, 0}, 8);
      },
      [&] {
        eager(), inject(0, DataHeader{{Kind::kData, 0}, 128}, 8);
      },
      [&] {
        eager(), inject(0, DataHeader{{Kind::kData, 0}, 64}, 137);
      },
      [&] {
        awaited_eager(), inject(0, DataHeader{{Kind::kData, 0}, 64}, 137);
      },
      [&] {
        awaited_eager(), inject(0, DataHeader{{Kind::kData, 0}, SIZE_MAX - 3}, 8);
      },
      [&] {
        awaited_eager(), inject(0, DataHeader{{Kind::kData, 0}, 0}, 136);
      },
      [&] {
        inject(1, LongHeader{{Kind::kMatched, 0}, {}});
      },
      [&] {
        send(1, {kLarge}), job->step(50), inject(1, LongHeader{{Kind::kGrant, 0}, {}, kLarge + 1});
      },
      [&] {
        send(1, {kLarge}), job->step(50), inject(1, LongHeader{{Kind::kCancelled, 0}, {}});
      },
  };
  for (std::size_t i = 0; i < damages.size(); ++i) {
    SCOPED_TRACE(i);
    expect_end_of_job(damages[i], "fairlead: a damaged fragment came from rank -?[0-9] over fake .near.");
  }
}

TEST_F(Failure, ASelectorThatWouldOverrunAFragmentEndsTheJob) {
  struct AlwaysInline final : Selector {
    std::vector<Range> plan(const Situation&, std::span<const Candidate> open) const override {
      return {{SIZE_MAX, open.front().route}};
    }
  } selector;
  begin({.selector = &selector}, false);
  expect_end_of_job([&] { send(1, {8}); }, "the selector chose a route that is not open");
}

using Accounts = EngineTest;

TEST_F(Accounts, TheBalanceIsEvenOnlyWhenNothingIsInFlight) {
  for (const Shape& shape : {Shape{8}, Shape{kLarge}, Shape{kLarge, kGpu, 999}}) {
    begin({}, false);
    EXPECT_EQ(job->balance(), Engine::Balance{});
    const Incoming& incoming = receive(1, shape);
    const Outgoing& outgoing = send(1, shape);
    ASSERT_TRUE(job->settle());
    EXPECT_TRUE(outgoing.done && incoming.got(outgoing));
    const Engine::Balance even = job->balance();
    EXPECT_GT(even.sent, 0U);
    EXPECT_FALSE(job->step(100));
    EXPECT_EQ(job->balance(), even);
  }
}

TEST_F(Accounts, TrafficCountsThePayloadThatTheProgramSent) {
  begin();
  Outgoing& own = prepare(1, {100});
  own.envelope.context = context_of(0, Channel::kHousekeeping);
  rank(0).start(own, 1);
  rank(0).cancel(send(2, {kLarge}));
  EXPECT_TRUE(delivers(send(1, {10})) && delivers(send(1, {20})));
  const std::vector<Traffic> traffic = rank(0).traffic();
  ASSERT_EQ(traffic.size(), 1U);
  EXPECT_TRUE(traffic[0].transport == "fake" && traffic[0].messages == 2 && traffic[0].bytes == 30);
}

TEST(Scale, AnIdlePeerCostsAFewBytes) {
  constexpr std::size_t kRanks = 1'000'000;
  const auto heap = [] { return mallinfo2().uordblks + mallinfo2().hblkhd; };
  FakeHost host(1);
  FakeFabric fabric;
  const std::size_t before = heap();
  Engine engine({.node_of = std::vector<std::int32_t>(kRanks),
                 .job_key = fabric.job_key(),
                 .pipe = &host.pipe(0),
                 .transports = {{"fake", fabric.table(), {}}, mpi_transport()}});
  engine.progress(true);
  if (heap() - before < kRanks) GTEST_SKIP() << "a sanitizer's heap is not the one that mallinfo2 counts";
  EXPECT_LT(heap() - before, 16 * kRanks);
}

constexpr int kMany = 100'000;

TEST(Scale, TheMatcherFindsEachOfManyReceivesAndMessages) {
  Matcher matcher;
  std::vector<Receive> receives(kMany);
  std::vector<Arrival> arrivals(kMany);
  for (int tag = 0; tag < kMany; ++tag) {
    receives[tag].envelope = {0, tag % 2 == 0 ? kAny : 3, tag};
    matcher.post(receives[tag]);
    arrivals[tag].envelope = {1, tag % 7, tag};
    matcher.add(arrivals[tag]);
  }
  for (int tag = kMany - 1; tag >= 0; --tag) {
    ASSERT_EQ(matcher.take_receive({0, 3, tag}), &receives[tag]);
    ASSERT_EQ(matcher.find({1, kAny, tag}), &arrivals[tag]);
    ASSERT_EQ(matcher.find({1, tag % 7, kAny}), &arrivals[tag % 7]);
    matcher.remove(arrivals[tag]);
  }
  EXPECT_EQ(matcher.find({1, kAny, kAny}), nullptr);
}

TEST(Scale, KeyedQueuesKeepOrderAndCompareFewKeys) {
  struct Node {
    Envelope key;
    QueueHook<Node> hook;
  };
  struct Counting {
    std::size_t* looks;
    const Envelope& key(const Node& node) const { return ++*looks, node.key; }
    static QueueHook<Node>& hook(Node& node) { return node.hook; }
  };
  const std::vector<Envelope (*)(int)> families = {
      [](int) { return Envelope{}; },
      [](int i) {
        return Envelope{0, 0, i};
      },
      [](int i) {
        return Envelope{0, 0, i << 14};
      },
      [](int i) {
        return Envelope{0, i, 0};
      },
      [](int i) {
        return Envelope{0, i % 300, i / 600};
      },
      [](int i) {
        return Envelope{context_of(static_cast<std::uint64_t>(i) << 32, Channel::kCollective), 0, 0};
      },
  };
  for (const auto key_of : families) {
    std::size_t looks = 0;
    KeyedQueues<Node, Counting> queues({&looks});
    std::vector<Node> nodes(kMany);
    for (int i = 0; i < kMany; ++i) queues.push(nodes[i] = {key_of(i), {}});
    for (int i = kMany - 1; i >= 0; i -= 3) queues.erase(nodes[i]);
    for (int i = 0; i < kMany; ++i) ASSERT_TRUE((kMany - 1 - i) % 3 == 0 || queues.pop(key_of(i)) == &nodes[i]) << i;
    EXPECT_TRUE(queues.empty());
    EXPECT_LT(looks, 20U * kMany);
  }
}

TEST_F(EngineTest, MeasuringHearsOnlyItsOwnLeader) {
  constexpr std::uint64_t kContext = 7;
  begin({.ranks = 3});
  for (const int leader : {0, 2}) {
    end_measuring(rank(leader), 1, kContext);
    ASSERT_TRUE(job->settle());
  }
  answer_measuring(rank(1), 2, kContext);
  const Arrival* left = rank(1).probe({kContext, kAny, kAny});
  ASSERT_NE(left, nullptr);
  EXPECT_EQ(left->peer, 0);
}

}  // namespace
}  // namespace fairlead::test
