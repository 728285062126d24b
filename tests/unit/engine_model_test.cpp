// Random traffic, checked against a plain statement of MPI's matching rules.

#include <gtest/gtest.h>

#include <algorithm>
#include <cstring>
#include <deque>
#include <list>

#include "support/cluster.h"
#include "support/messages.h"
#include "support/sanitized.h"

namespace fairlead::test {
namespace {

using Time = std::uint64_t;  // Counts the program's actions.
constexpr Time kNever = UINT64_MAX;

bool matches(const Envelope& pattern, const Envelope& message) {
  return pattern.context == message.context && (pattern.source == kAny || pattern.source == message.source) &&
         (pattern.tag == kAny || pattern.tag == message.tag);
}

Envelope with_wildcards(Envelope envelope, Dice& dice) {
  if (dice.percent(30)) envelope.source = kAny;
  if (dice.percent(30)) envelope.tag = kAny;
  return envelope;
}

struct Sent : Outgoing {
  using Outgoing::Outgoing;
  Time ended = kNever;
  bool asked_to_cancel = false;
  bool taken = false;
};

struct Awaited final : Incoming, Consumer {
  using Incoming::Incoming;

  void consume(std::size_t offset, const std::byte* data, std::size_t bytes) override {
    ASSERT_TRUE(offset % 64 == 0 && offset + bytes <= buffer.bytes && !done);
    if (consumed.size() < offset + bytes) consumed.resize(offset + bytes);
    if (bytes != 0) std::memcpy(&consumed[offset], data, bytes);
    consumed_bytes += bytes;
  }

  Envelope pattern = envelope;
  Time posted_at = 0;
  Time ended = kNever;
  Time cancelled_at = 0;  ///< kNever if only after the job had come to rest.
  Arrival* claimed = nullptr;
  std::optional<std::pair<Envelope, std::size_t>> foreseen;  ///< By a probe or a claim.
  Bytes consumed;
  std::size_t consumed_bytes = 0;
  Bytes when_done;
};

/// A program that makes random calls, and records them for each receiving rank.
class RandomProgram final : Continuation {
 public:
  RandomProgram(Cluster& cluster, std::uint64_t seed)
      : cluster_(cluster), dice_(seed), sent_(cluster.ranks()), awaited_(cluster.ranks()) {}

  void act() {
    ++now_;
    const int rank = any_rank();
    const std::size_t choice = dice_.below(100);
    if (choice < 22) {
      send(rank);
    } else if (choice < 40) {
      post(add_receive(rank, any_pattern()), rank);
    } else if (choice < 50) {
      look(rank, any_pattern(), dice_.percent(50));
    } else if (choice < 56) {
      cancel(rank);
    } else if (choice < 62) {
      receive_claimed(rank);
    } else {
      for (std::size_t polls = dice_.below(6); polls != 0; --polls) cluster_[rank].progress(dice_.percent(50));
    }
    note_endings();
  }

  /// Cancels the receives that nothing matched, and receives the messages that are left.
  void wind_up() {
    winding_up_ = true;
    for (int rank = 0; rank < cluster_.ranks(); ++rank) receive_claimed(rank);
    ASSERT_TRUE(cluster_.run_until([this] { return has_settled(); }));
    now_ = kNever;
    for (int rank = 0; rank < cluster_.ranks(); ++rank) {
      for (Awaited& receive : awaited_[rank]) cancel(receive, rank);
      for (std::uint64_t context = 0; context < kContexts; ++context) {
        while (look(rank, {context, kAny, kAny}, false)) continue;
      }
    }
    now_ = kNever - 1;
    ASSERT_TRUE(cluster_.run_until([this] { return has_settled(); }));
    EXPECT_EQ(continuations_, 0);
  }

  /// In the order of posting, each receive must have the oldest message left from its sender that matches it.
  void check(int rank) {
    std::vector<const Awaited*> unmatched;
    for (const Awaited& receive : awaited_[rank]) {
      ASSERT_TRUE(receive.done);
      if (receive.cancelled) {
        ASSERT_TRUE(receive.cancelled_at != 0 && receive.user.holds_just({}));
        unmatched.push_back(&receive);
        continue;
      }
      const auto send = std::ranges::find_if(sent_[rank], [&](const Sent& one) {
        return !one.taken && !one.cancelled && one.envelope.source == receive.found.source &&
               matches(receive.pattern, one.envelope);
      });
      ASSERT_TRUE(send != sent_[rank].end()) << "a receive got a message that was not there for it";
      send->taken = true;
      ASSERT_NO_FATAL_FAILURE(check_pair(*send, receive));
      for (const Awaited* older : unmatched) {
        const bool was_waiting = older->cancelled_at == kNever || older->cancelled_at > receive.ended;
        ASSERT_FALSE(was_waiting && matches(older->pattern, send->envelope)) << "an older receive was passed over";
      }
    }
    for (const Sent& send : sent_[rank]) ASSERT_TRUE(send.done && (send.cancelled ? send.asked_to_cancel : send.taken));
  }

 private:
  static constexpr std::uint64_t kContexts = 2;

  static void check_pair(const Sent& send, const Awaited& receive) {
    ASSERT_TRUE(receive.found == send.envelope);
    ASSERT_EQ(receive.message_bytes, send.payload.size());
    ASSERT_TRUE(!receive.foreseen || *receive.foreseen == std::pair(send.envelope, send.payload.size()));
    ASSERT_TRUE(!send.synchronous || send.ended >= std::min(receive.posted_at, kNever - 1));
    const std::span fitting = std::span(send.payload).first(receive.received_bytes());
    const bool consumes = receive.consumer != nullptr;
    ASSERT_TRUE(receive.user.holds_just(consumes ? fitting.first(0) : fitting)) << send.payload.size() << " bytes";
    ASSERT_TRUE(same(receive.when_done, receive.user.payload())) << "a buffer changed after its receive was done";
    ASSERT_TRUE(!consumes || (same(receive.consumed, fitting) && receive.consumed_bytes == fitting.size()));
  }

  int any_rank() { return static_cast<int>(dice_.below(cluster_.ranks())); }
  Envelope any_envelope(int source) { return {dice_.below(kContexts), source, static_cast<int>(dice_.below(3))}; }
  Envelope any_pattern() { return with_wildcards(any_envelope(any_rank()), dice_); }

  Shape any_shape() {
    // Where a protocol changes or a fragment ends.
    static constexpr std::array<std::size_t, 8> kEdges = {1, 64, 192, 960, 1920, 8 << 10, 32 << 10, 64 << 10};
    Shape shape;
    shape.bytes = dice_.percent(35) ? dice_.pick(kEdges) - 1 + dice_.below(3) : dice_.below(4 << dice_.below(16));
    if (dice_.percent(4)) shape.bytes += kEagerLimit;
    if (dice_.percent(35)) shape.memory = dice_.percent(75) ? FAIRLEAD_MEMORY_GPU : FAIRLEAD_MEMORY_CXL;
    if (dice_.percent(30)) shape.block = 1 + shape.bytes / 100 + dice_.below(100);
    shape.backwards = dice_.percent(30);
    return shape;
  }

  void send(int rank) {
    Engine& engine = cluster_[rank];
    const int peer = any_rank();
    Sent& send = sent_[peer].emplace_back(engine, any_envelope(rank), any_shape(), dice_.next());
    open_sends_.push_back(&send);
    send.synchronous = dice_.percent(25);
    send.nonblocking = dice_.percent(70);
    if (!send.synchronous && dice_.percent(30) && engine.try_send(peer, send.envelope, send.buffer)) {
      send.done = true;
    } else {
      std::vector<Candidate> routes = engine.candidates(peer, send.buffer);
      std::erase_if(routes, [&](const Candidate& one) { return one.max_bytes < send.buffer.bytes; });
      engine.start(send, peer, routes.empty() || dice_.percent(20) ? nullptr : &dice_.pick(routes).route);
      perhaps_continue(send);
    }
  }

  Awaited& add_receive(int rank, const Envelope& pattern, std::size_t least_bytes = 0) {
    Shape shape = any_shape();
    shape.bytes = std::max(shape.bytes, dice_.percent(30) ? 66'000 : least_bytes);
    if (shape.block != 0) shape.block += shape.bytes / 100;
    Awaited& receive = awaited_[rank].emplace_back(cluster_[rank], pattern, shape, dice_.next());
    if (dice_.percent(15)) receive.consumer = &receive;
    receive.posted_at = now_;
    open_receives_.push_back(&receive);
    return receive;
  }

  void post(Awaited& receive, int rank) {
    cluster_[rank].start(receive);
    perhaps_continue(receive);
  }

  /// Probes or claims, and receives what it finds: a claimed message only later.
  bool look(int rank, const Envelope& pattern, bool claims) {
    Arrival* claimed = claims ? cluster_[rank].claim(pattern) : nullptr;
    const Arrival* seen = claims ? claimed : cluster_[rank].probe(pattern);
    if (seen == nullptr) return false;
    Awaited& receive = add_receive(rank, pattern, dice_.percent(80) ? seen->bytes : 0);
    receive.foreseen = {seen->envelope, seen->bytes};
    receive.claimed = claimed;
    if (!claims) post(receive, rank);
    return true;
  }

  void receive_claimed(int rank) {
    for (Awaited& receive : awaited_[rank]) {
      if (receive.claimed != nullptr) cluster_[rank].start(receive, *std::exchange(receive.claimed, nullptr));
    }
  }

  void cancel(int rank) {
    if (dice_.percent(50)) {
      if (!awaited_[rank].empty()) cancel(recent(awaited_[rank]), rank);
    } else if (!sent_[rank].empty()) {
      Sent& send = recent(sent_[rank]);
      send.asked_to_cancel = true;
      cluster_[send.envelope.source].cancel(send);
    }
  }

  void cancel(Awaited& receive, int rank) {
    if (receive.done || receive.claimed != nullptr) return;
    receive.cancelled_at = now_;
    cluster_[rank].cancel(receive);
  }

  template <typename Record>
  Record& recent(std::deque<Record>& records) {
    return records[records.size() - 1 - dice_.below(std::min<std::size_t>(records.size(), 4))];
  }

  void perhaps_continue(Operation& operation) {
    if (operation.done || !dice_.percent(30)) return;
    operation.continuation = this;
    ++continuations_;
  }

  void resume(Operation& finished) override {
    EXPECT_TRUE(finished.done);
    --continuations_;
    if (winding_up_) return;
    const int rank = any_rank();
    dice_.percent(50) ? send(rank) : post(add_receive(rank, any_pattern()), rank);
  }

  void note_endings() {
    std::erase_if(open_sends_, [this](Sent* send) {
      if (!send->done) return false;
      send->ended = now_;
      send->user.overwrite();
      return true;
    });
    std::erase_if(open_receives_, [this](Awaited* receive) {
      if (!receive->done) return false;
      receive->ended = now_;
      receive->when_done = receive->user.payload();
      return true;
    });
  }

  bool has_settled() {
    note_endings();
    const Engine::Balance sum = cluster_.balance();
    return sum.sent == sum.arrived && sum.busy == 0;
  }

  Cluster& cluster_;
  Dice dice_;
  Time now_ = 0;
  bool winding_up_ = false;
  int continuations_ = 0;
  std::vector<std::deque<Sent>> sent_;
  std::vector<std::deque<Awaited>> awaited_;
  std::vector<Sent*> open_sends_;
  std::vector<Awaited*> open_receives_;
};

ClusterOptions any_job(std::uint64_t seed) {
  Dice dice(~seed);
  ClusterOptions options{.node_of = {0}, .seed = seed};
  for (std::size_t more = 1 + dice.below(3); more != 0; --more) options.node_of.push_back(dice.percent(50) ? 1 : 0);
  options.fabric.reads = dice.percent(85);
  options.fabric.max_delay = dice.below(20);
  options.fabric.window = 1 << dice.below(7);
  options.fabric.full_percent = dice.below(40);
  options.fabric.failed_read_percent = options.fabric.failed_expose_percent = dice.percent(40) ? 15 : 0;
  options.fabric.key_bytes = dice.percent(20) ? 2000 : 300;  // The longer fits one rail's fragments only.
  if (dice.percent(40)) options.memory.staging_bytes = 10'000;
  options.memory.has_kernels = options.seed % 3 != 0;
  if (dice.percent(40)) options.unexpected_budget = dice.below(50'000);
  if (dice.percent(50)) {
    options.more_transports = {{"mpi", static_cast<const fairlead_transport*>(fairlead_plugin_entry()->table), {}}};
    options.has_fabric = dice.percent(70);
  }
  return options;
}

/// `between` runs after each of the program's actions, and `last` after them all.
void play(Cluster& cluster, std::uint64_t seed, const std::function<void()>& between,
          const std::function<void()>& last) {
  RandomProgram program(cluster, seed);
  for (int i = 0; i < 600; ++i) {
    program.act();
    between();
  }
  last();
  ASSERT_NO_FATAL_FAILURE(program.wind_up());
  for (int rank = 0; rank < cluster.ranks(); ++rank) {
    program.check(rank);
    EXPECT_EQ(cluster[rank].unexpected_bytes(), 0U);
  }
  EXPECT_EQ(cluster.fabric().usage().exposures, 0U);
  EXPECT_EQ(cluster.memory().usage().staging_bytes, 0U);
}

/// --gtest_random_seed=N runs the Nth further batch of seeds.
TEST(EngineModel, RandomTrafficMatchesAsMpiSays) {
  constexpr std::uint64_t kSeeds = kIsSanitized ? 12 : 30;
  const std::uint64_t first = kSeeds * GTEST_FLAG_GET(random_seed);
  for (std::uint64_t seed = first; seed < first + kSeeds && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    Cluster cluster(any_job(seed));
    play(
        cluster, seed, [] {}, [] {});
  }
}

TEST(EngineModel, RandomTrafficOutlivesRandomFaults) {
  constexpr std::uint64_t kSeeds = kIsSanitized ? 8 : 20;
  const std::uint64_t first = kSeeds * GTEST_FLAG_GET(random_seed);
  for (std::uint64_t seed = first; seed < first + kSeeds && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    ClusterOptions options = any_job(seed);
    options.has_fabric = options.fabric.disconnects = true;
    options.fabric.only_reads_on_device_1 = options.fabric.reads && dice.percent(20);
    options.fabric.window *= 4;
    options.time_per_step = Seconds(0.02);
    const unsigned cables = options.fabric.only_reads_on_device_1 ? 1 : 2;
    Cluster cluster(options);
    // Faults come and go faster and slower than they are noticed, and may hit every cable at once for a while.
    int actions = 0;
    const auto mend = [&] {
      for (unsigned device = 0; device < cables; ++device) cluster.fabric().plug_in(device);
    };
    const auto meddle = [&] {
      if (++actions % 100 == 0) mend();
      if (dice.percent(3)) {
        const int only_from = dice.percent(25) ? static_cast<int>(dice.below(cluster.ranks())) : -1;
        cluster.fabric().unplug(
            {static_cast<unsigned>(dice.below(cables)), static_cast<Fault::Kind>(dice.below(3)), only_from},
            dice.below(10));
      }
      if (dice.percent(10)) cluster.step(static_cast<int>(dice.below(40)));
    };
    play(cluster, seed, meddle, mend);
  }
}

template <typename Node, typename Fits>
Node* take_first(std::list<Node*>& nodes, const Fits& fits) {
  const auto found = std::ranges::find_if(nodes, fits);
  if (found == nodes.end()) return nullptr;
  Node* node = *found;
  nodes.erase(found);
  return node;
}

// Unlike a job, the matcher sees one order of arrivals, so the choice among senders can be checked too.
TEST(EngineModel, TheMatcherAgreesWithASearchOfTwoLists) {
  for (std::uint64_t seed = 0; seed < 20; ++seed) {
    Dice dice(seed);
    std::deque<Receive> receives;
    std::deque<Arrival> arrivals;
    Matcher matcher;
    std::list<Receive*> posted;
    std::list<Arrival*> unexpected;
    for (int i = 0; i < 1000; ++i) {
      const Envelope message{dice.below(2), static_cast<int>(dice.below(4)), static_cast<int>(dice.up_to(seed * 3))};
      if (dice.percent(5) && !posted.empty()) {
        matcher.withdraw(*take_first(posted, [&](Receive* one) { return one == posted.back() || dice.percent(20); }));
      } else if (dice.percent(i / 100 % 2 == 0 ? 80 : 20)) {
        Receive* oldest = take_first(posted, [&](Receive* one) { return matches(one->envelope, message); });
        ASSERT_EQ(matcher.take_receive(message), oldest) << seed;
        if (oldest != nullptr) continue;
        arrivals.emplace_back().envelope = message;
        matcher.add(*unexpected.emplace_back(&arrivals.back()));
      } else {
        const Envelope pattern = with_wildcards(message, dice);
        Arrival* oldest = take_first(unexpected, [&](Arrival* one) { return matches(pattern, one->envelope); });
        ASSERT_EQ(matcher.find(pattern), oldest) << seed;
        receives.emplace_back().envelope = pattern;
        oldest != nullptr ? matcher.remove(*oldest) : matcher.post(*posted.emplace_back(&receives.back()));
      }
    }
  }
}

}  // namespace
}  // namespace fairlead::test
