// Large messages over several rails at once, in simulated time.

#include <gtest/gtest.h>

#include "engine/shares.h"
#include "select/stripes.h"
#include "support/cheapest.h"
#include "support/cluster.h"
#include "support/messages.h"

namespace fairlead::test {
namespace {

constexpr std::size_t kLarge = 4 << 20;
constexpr std::size_t kSlow = 2 << 10, kFast = 8 << 10;  // Bytes a step.
constexpr Seconds kStep{64e-6};

class Striping : public testing::Test {
 protected:
  void begin(FabricOptions fabric) {
    fabric.disconnects = true;
    fabric.max_delay = 1;
    fabric.full_percent = 0;
    fabric.window = 64;
    job = std::make_unique<Cluster>(
        ClusterOptions{.node_of = {0, 1}, .fabric = fabric, .selector = &selector, .time_per_step = kStep});
    ASSERT_TRUE(job->connect_all());
  }

  /// Returns the number of steps that it took.
  double deliver(const Shape& from, const Shape& into, const Route* route = nullptr) {
    Outgoing send((*job)[0], {}, from, 1);
    Incoming receive((*job)[1], {}, into, 2);
    const Seconds start = job->simulated_time();
    (*job)[0].start(send, 1, route);
    (*job)[1].start(receive);
    EXPECT_TRUE(job->run_until([&] { return receive.done; }) && receive.got(send));
    const double steps = (job->simulated_time() - start) / kStep;
    EXPECT_TRUE(job->settle() && send.done);
    return steps;
  }

  Traffic sum(std::string_view device = {}) {
    Traffic total;
    for (const Traffic& traffic : (*job)[0].traffic()) {
      if (!device.empty() && traffic.device != device) continue;
      total.bytes += traffic.bytes;
      total.messages += traffic.messages;
    }
    return total;
  }

  Cheapest selector;
  std::unique_ptr<Cluster> job;
};

TEST_F(Striping, AddsUpLinksThatAdvertiseTheSameSpeed) {
  for (const bool reads : {true, false}) {
    begin({.reads = reads, .bytes_per_poll = {kFast, kSlow}});
    deliver({kLarge}, {kLarge});
    EXPECT_LT(deliver({kLarge}, {kLarge}), 1.1 * kLarge / (kSlow + kFast)) << reads;
    EXPECT_NEAR(static_cast<double>(sum("far").bytes) / (2 * kLarge), 0.2, 0.03) << reads;
    EXPECT_EQ(sum().bytes, 2 * kLarge);
    EXPECT_EQ(sum().messages, 2U);
  }
}

TEST_F(Striping, ARailThatCouldNotServeGainsNoCreditForIt) {
  begin({.bytes_per_poll = {kSlow, kFast}});
  deliver({kLarge}, {kLarge});
  // The near rail cannot read into a GPU.
  const Route stripe{1, Protocol::kStripe, 960, 0b110};
  for (int i = 0; i < 500; ++i) deliver({20'000}, {20'000, FAIRLEAD_MEMORY_GPU}, &stripe);
  EXPECT_LT(deliver({kLarge}, {kLarge}), 1.2 * kLarge / (kSlow + kFast));
}

TEST_F(Striping, LeavesSmallMessagesToTheQuickestRail) {
  begin({});
  deliver({900}, {900});
  EXPECT_EQ(sum("near").bytes, 900U);
}

TEST_F(Striping, CarriesStridesAndDeviceMemoryAndTruncates) {
  constexpr std::size_t kBytes = 600'000;
  begin({.failed_read_percent = 20});
  std::size_t total = 0;
  for (const Shape& from : {Shape{kBytes}, {.bytes = kBytes, .block = 7000}, {kBytes, FAIRLEAD_MEMORY_GPU}}) {
    for (const Shape& into : {Shape{kBytes / 2}, {.bytes = kBytes, .block = 9000}, {kBytes, FAIRLEAD_MEMORY_GPU}}) {
      deliver(from, into);
      total += into.bytes;
    }
  }
  EXPECT_EQ(sum().bytes, total);
}

TEST_F(Striping, ARailThatOnlyReadsHasItsKeysCarriedByAnother) {
  begin({.only_reads_on_device_1 = true});
  deliver({kLarge, FAIRLEAD_MEMORY_GPU}, {kLarge, FAIRLEAD_MEMORY_GPU});
  EXPECT_EQ(sum("far").bytes, kLarge);
  EXPECT_EQ(job->fabric().usage().reads, 1U);
}

std::optional<Candidate> stripe_of(const std::vector<std::pair<std::string, double>>& wires) {
  std::vector<Offer> offers;
  for (const auto& [wire, bytes_per_second] : wires) {
    Offer& offer = offers.emplace_back();
    offer.rail = static_cast<std::uint8_t>(offers.size());
    offer.device = offer.stripe_wire = wire;
    offer.max_fragment = 1 << 20;
    offer.wire = cost_line(1e-6, bytes_per_second);
  }
  return price_stripe(offers, price_routes(offers, {}, {}));
}

TEST(StripePrice, TakesTheBestRailOfEachWireThatIsWorthIt) {
  EXPECT_FALSE(stripe_of({{"e0", 1e9}, {"e0", 2e9}, {"", 2e9}}));
  EXPECT_FALSE(stripe_of({{"ib0", 25e9}, {"e0", 0.125e9}}));
  const std::optional<Candidate> stripe = stripe_of({{"e0", 1e9}, {"e0", 2e9}, {"e1", 0.5e9}});
  ASSERT_TRUE(stripe);
  EXPECT_EQ(stripe->route.rails(), 0b1100U);
  EXPECT_NEAR(1 / time_per_byte(stripe->cost).count(), 2.5e9, 0.05e9);
}

TEST(Shares, AListThatIsCutAnywhereWithinAShareIsRefused) {
  const Bytes key = noise(13, 1);
  std::vector<std::byte> list;
  append_share(list, {3, key});
  const Shares shares = decode_shares(list).value_or(Shares{});
  ASSERT_EQ(shares.size(), 1U);
  EXPECT_TRUE(shares[0].rail == 3 && same(shares[0].key, key));
  for (std::size_t bytes = 1; bytes < list.size(); ++bytes) EXPECT_FALSE(decode_shares(std::span(list).first(bytes)));
}

}  // namespace
}  // namespace fairlead::test
