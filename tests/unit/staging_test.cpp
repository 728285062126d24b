#include <gtest/gtest.h>

#include <deque>
#include <map>

#include "select/pricing.h"
#include "support/cheapest.h"
#include "support/cluster.h"
#include "support/messages.h"

namespace fairlead::test {
namespace {

constexpr std::size_t kMiB = 1 << 20;
constexpr auto kGpu = FAIRLEAD_MEMORY_GPU;
constexpr auto kHost = FAIRLEAD_MEMORY_HOST;

/// Rank 0 sends to rank 1.
class Staging : public testing::Test {
 protected:
  void begin(ClusterOptions options) {
    if (options.staging.transport.empty()) options.staging.transport = "bus";
    job = std::make_unique<Cluster>(std::move(options));
    ASSERT_TRUE(job->connect_all());
  }

  void start(const Shape& from, const Shape& to, const Route* route = nullptr) {
    (*job)[1].start(receives.emplace_back((*job)[1], Envelope{0, 0, 1}, to, ++seeds));
    (*job)[0].start(sends.emplace_back((*job)[0], Envelope{0, 0, 1}, from, ++seeds), 1, route);
  }

  bool delivers() {
    bool well = job->settle() && usage().staging_bytes == 0 && usage().scratch_bytes == 0;
    for (std::size_t i = 0; i < sends.size(); ++i) well = well && sends[i].done && receives[i].got(sends[i]);
    sends.clear();
    receives.clear();
    return well;
  }

  const FakeMemory::Usage& usage() { return job->memory().usage(); }

  using Totals = std::map<std::string, std::uint64_t>;
  Totals bytes_by_transport() {
    Totals totals;
    for (const int rank : {0, 1}) {
      for (const Traffic& traffic : (*job)[rank].traffic()) totals[traffic.transport] += traffic.bytes;
    }
    return totals;
  }

  std::uint64_t seeds = 0;
  std::deque<Outgoing> sends;
  std::deque<Incoming> receives;
  std::unique_ptr<Cluster> job;
};

TEST_F(Staging, TakesAFewChunksOfHostMemoryHoweverLargeTheMessage) {
  begin({.fabric = {.devices = 1}});
  start({24 * kMiB + 5, kGpu}, {24 * kMiB + 5, kGpu});
  EXPECT_TRUE(delivers());
  EXPECT_LE(usage().peak_staging_bytes, 6 * kMostStagingChunk);
}

TEST_F(Staging, FillsOneGpuWhileItEmptiesTheOther) {
  begin({.fabric = {.devices = 1}});
  start({8 * kMiB, kGpu}, {8 * kMiB, kGpu});
  ASSERT_TRUE(job->run_until([&] { return receives[0].moved >= 2 * kMiB; }));
  EXPECT_LT(usage().copies, 16U);
  EXPECT_TRUE(same(std::span<const std::byte>(receives[0].user.payload()).first(kMiB),
                   std::span(sends[0].payload).first(kMiB)));
  EXPECT_TRUE(delivers());
}

TEST_F(Staging, HoldsUpAWireThatIsFasterThanTheGpu) {
  begin({.fabric = {.devices = 1, .max_delay = 0, .window = 512, .full_percent = 0}, .memory = {.max_delay = 300}});
  start({32 * kMiB}, {32 * kMiB, kGpu});
  EXPECT_TRUE(delivers());
  EXPECT_GT(usage().peak_staging_bytes, Stager::kBudget);
  EXPECT_LE(usage().peak_staging_bytes, Stager::kBudget + kMostStagingChunk);
}

TEST_F(Staging, CopiesQueuedSmallMessagesTogether) {
  begin({.fabric = {.devices = 1}});
  for (int i = 0; i < 20; ++i) start({100, kGpu}, {100});
  EXPECT_EQ(usage().copies, 20U);
  EXPECT_TRUE(delivers());
}

TEST_F(Staging, TakesPiecesInAnyOrderByAnyRailWhateverFails) {
  for (std::uint64_t seed = 1; seed <= 48; ++seed) {
    Dice dice(seed);
    ClusterOptions options{.seed = seed, .fabric = {.disconnects = true}};
    options.fabric.reads = dice.percent(75);
    options.fabric.only_reads_on_device_1 = options.fabric.reads && dice.percent(30);
    options.fabric.failed_read_percent = dice.percent(40) ? 30 : 0;
    options.memory.max_delay = dice.below(60);
    options.memory.has_kernels = dice.percent(70);
    if (dice.percent(30)) options.memory.staging_bytes = options.memory.scratch_bytes = dice.below(2) * 300'000;
    begin(options);
    for (int message = 0; message < 2; ++message) {
      const std::size_t bytes = 200'000 + dice.below(1'200'000);
      const auto shape = [&](std::size_t size) {
        return Shape{size, dice.percent(75) ? kGpu : kHost, dice.percent(35) ? 2000 + dice.below(9000) : 0,
                     dice.percent(50)};
      };
      const Shape from = shape(bytes);
      const Shape to = shape(dice.percent(25) ? bytes - dice.below(150'000) : bytes);
      const Route route = dice.percent(60) ? Route{1, Protocol::kStripe, 8000, 0b110} : Route{1, Protocol::kRead, 8000};
      start(from, to, &route);
    }
    ASSERT_TRUE(delivers()) << "seed " << seed;
  }
}

TEST_F(Staging, ReadsAHostsPayloadStraightIntoChunks) {
  begin({.fabric = {.devices = 1, .disconnects = true}});
  start({8 * kMiB}, {8 * kMiB, kGpu});
  EXPECT_TRUE(delivers());
  EXPECT_EQ((*job)[0].traffic().at(0).protocol, Protocol::kRead);
  EXPECT_LT(usage().peak_staging_bytes, 8 * kMiB);
}

TEST_F(Staging, UnpacksWhatItReadsFromAnotherGpuWithoutTheHost) {
  begin({.fabric = {.only_reads_on_device_1 = true}});
  start({2 * kMiB, kGpu}, {2 * kMiB, kGpu, 4096});
  EXPECT_TRUE(delivers());
  EXPECT_EQ(usage().peak_staging_bytes, 0U);
}

TEST_F(Staging, CountsAPayloadOnceWhicheverEndsStageIt) {
  for (const std::size_t bytes : {std::size_t{100}, kMiB}) {
    const auto counted = [&](fairlead_memory_kind from, fairlead_memory_kind to) {
      begin({.fabric = {.devices = 1}});
      start({bytes, from}, {bytes, to});
      EXPECT_TRUE(delivers());
      return bytes_by_transport();
    };
    EXPECT_EQ(counted(kGpu, kGpu), (Totals{{"bus+fake", bytes}}));
    EXPECT_EQ(counted(kGpu, kHost), (Totals{{"bus+fake", bytes}}));
    EXPECT_EQ(counted(kHost, kGpu), (Totals{{"bus", bytes}, {"fake", bytes}}));
    EXPECT_EQ(counted(kHost, kHost), (Totals{{"fake", bytes}}));
  }
}

TEST_F(Staging, WhereItIsBarredEvenSmallMessagesAreReadAndTheRestEndsTheJob) {
  static const Cheapest selector;
  begin({.selector = &selector, .staging = {"bus", false}});
  start({8, kGpu}, {8, kGpu});
  EXPECT_TRUE(delivers());
  EXPECT_DEATH((start({8}, {8, kGpu}), job->step(100)), "FAIRLEAD_TRANSPORTS leaves out bus");
}

TEST(StagedPrice, AddsTheLegsOfOneChunkAndThenGoesByTheSlowestStage) {
  const auto seconds = [](double wire_speed, std::size_t bytes) {
    Offer offer;
    offer.max_fragment = kMiB;
    offer.wire = cost_line(0, wire_speed);
    offer.staging.emplace().add(cost_line(1e-6, 10e9));
    offer.staging->add(cost_line(1e-6, 20e9));
    return price_routes({&offer, 1}, situation_of(true, kGpu, true), {}).back().cost.at(bytes).count();
  };
  const double legs = 1 / 10e9 + 1 / 20e9;
  EXPECT_NEAR(seconds(5e9, 1000), 2e-6 + 1000 * (legs + 1 / 5e9), 1e-9);
  EXPECT_NEAR(seconds(5e9, 1000 * kMiB), 2e-6 + kMiB * legs + 1000 * kMiB / 5e9, 1e-6);
  EXPECT_NEAR(seconds(50e9, 1000 * kMiB), 2e-6 + kMiB * (legs + 1 / 50e9) + 999 * kMiB / 10e9, 1e-6);
}

}  // namespace
}  // namespace fairlead::test
