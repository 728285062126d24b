// The rules that correct what a network advertises, and what a short measurement of it shows.

#include "select/pricing.h"

#include <gtest/gtest.h>

namespace fairlead::test {
namespace {

using enum Protocol;

constexpr std::size_t kBurst = 32 << 10;
constexpr std::size_t kLarge = 16 << 20;

class Pricing : public testing::Test {
 protected:
  Offer& add(const char* transport, double bytes_per_second, std::uint32_t ordinal = 0) {
    Offer& offer = offers.emplace_back();
    offer.rail = static_cast<std::uint8_t>(offers.size());
    offer.transport = transport;
    offer.ordinal = ordinal;
    offer.max_fragment = 128 << 10;
    offer.uses_pipe = offer.transport == "host";
    if (!offer.uses_pipe) offer.stripe_wire = "wire";
    offer.wire = cost_line(1e-6, bytes_per_second);
    offer.read = offer.wire;
    return offer;
  }

  void measure(std::uint8_t rail, Protocol protocol, std::size_t bytes, double bytes_per_second) {
    const Offer& offer = offers.at(rail - 1);
    const Route route{rail, protocol, largest_payload(offer.max_fragment)};
    const Seconds time(static_cast<double>(bytes) / bytes_per_second);
    measured.push_back({route_name(offer.transport, offer.ordinal, route), {bytes, time}});
  }

  /// In bytes a second.
  double speed(std::uint8_t rail, Protocol protocol, std::size_t bytes, bool on_node = false) const {
    for (const Candidate& one : price_routes(offers, {.on_node = on_node}, measured)) {
      if (one.route.rail != rail || one.route.protocol != protocol) continue;
      return static_cast<double>(bytes) / one.cost.at(bytes).count();
    }
    ADD_FAILURE() << "no such route";
    return 0;
  }

  std::vector<Offer> offers;
  std::vector<Measurement> measured;
};

TEST_F(Pricing, ADisturbedSampleDoesNotMakeLargeMessagesFree) {
  add("net", 1e9);
  measure(1, Protocol::kCopy, 32 << 10, 0.1e9);
  measure(1, Protocol::kCopy, 64 << 10, 1e9);
  EXPECT_NEAR(speed(1, Protocol::kCopy, 16 << 20), 0.2e9, 1e6);
}

TEST_F(Pricing, TheHostRanksJustBelowTheBestUnmeasuredNetworkWhateverItClaims) {
  add("host", 100e9);
  add("net", 1e9);
  add("net", 0.1e9, 1);
  for (const bool host_is_measured : {false, true}) {
    if (host_is_measured) measure(1, kCopy, kSustainedBytes, 100e9);
    EXPECT_LT(speed(1, kInline, 8), speed(2, kInline, 8));
    for (const Protocol protocol : {kCopy, kRead}) {
      EXPECT_LT(speed(1, protocol, kLarge), speed(2, protocol, kLarge));
      EXPECT_GT(speed(1, protocol, kLarge), speed(3, protocol, kLarge));
    }
  }
}

TEST_F(Pricing, TheHostKeepsItsClaimBesideRailsThatAreNoNetworksOrOnlyRead) {
  add("host", 10e9);
  add("memory", 1e9).stripe_wire.clear();
  add("reader", 1e9).max_fragment = 0;
  EXPECT_NEAR(speed(1, kRead, kLarge), 10e9, 0.1e9);
}

TEST_F(Pricing, MeasuredBesideANetworkTheHostCountsAtFourFifthsOfItsSpeed) {
  add("host", 1e9);
  add("net", 1e9);
  measure(1, kCopy, kSustainedBytes, 5e9);
  measure(2, kCopy, kSustainedBytes, 1e9);
  EXPECT_NEAR(speed(1, kCopy, kLarge), 4e9, 1e6);
  EXPECT_NEAR(speed(2, kCopy, kLarge), 1e9, 1e6);
}

TEST_F(Pricing, ABurstIsHeldToTheBestSustainedPaceOfItsOwnDevice) {
  add("net", 10e9);
  add("net", 10e9, 1);
  for (const std::uint8_t rail : {1, 2}) measure(rail, kEager, kBurst, 5e9);
  measure(1, kCopy, kSustainedBytes, 0.1e9);
  measure(1, kRead, kSustainedBytes, 0.2e9);
  EXPECT_NEAR(speed(1, kEager, kBurst), 0.2e9, 1e6);
  EXPECT_NEAR(speed(1, kCopy, kSustainedBytes), 0.1e9, 1e6);
  EXPECT_NEAR(speed(2, kEager, kBurst), 5e9, 1e6);
  EXPECT_NEAR(speed(1, kEager, kBurst, true), 5e9, 1e6) << "within a node, caches make small copies quicker";
}

TEST_F(Pricing, PastTheLastSampleANetworkKeepsItsPaceThereAndNotItsSlope) {
  add("net", 10e9);
  measure(1, kCopy, kSustainedBytes, 0.3e9);
  measure(1, kCopy, 4 * kSustainedBytes, 1e9);
  EXPECT_NEAR(speed(1, kCopy, kLarge), 1e9, 1e6);
  EXPECT_GT(speed(1, kCopy, kLarge, true), 2e9);
}

}  // namespace
}  // namespace fairlead::test
