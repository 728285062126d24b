#include "select/stripes.h"

#include <algorithm>
#include <map>

#include "base/words.h"

namespace fairlead {
namespace {

constexpr std::size_t kLarge = 16 << 20;
/// A wire this many times slower than the best adds too little to be worth its polls.
constexpr double kSlowestShare = 16;
/// Splitting a message costs about as much as sending this much more.
constexpr double kOverheadBytes = 64 << 10;
/// Beside a faster one, a rail that only reads relays through host memory, and its first piece makes the trip twice.
constexpr std::size_t kRelayedBytes = 1 << 20;

void add_once(std::vector<std::string>& names, const std::string& name) {
  if (std::ranges::count(names, name) == 0) names.push_back(name);
}

Seconds pace(const Candidate* one) { return time_per_byte(one->cost); }

const Offer& offer_of(std::span<const Offer> offers, const Candidate& one) {
  return *std::ranges::find(offers, one.route.rail, &Offer::rail);
}

}  // namespace

Seconds time_per_byte(const CostCurve& cost) { return std::max(cost.at(kLarge), Seconds(1e-9)) / kLarge; }

std::vector<const Candidate*> stripe_members(std::span<const Offer> offers, std::span<const Candidate> candidates) {
  const auto reads = [&](const Candidate& one) {
    return one.route.protocol == Protocol::kRead && !offer_of(offers, one).stripe_wire.empty();
  };
  const bool is_on_gpu = std::ranges::any_of(offers, [](const Offer& one) { return one.staging || one.adapter_turn; });
  // A GPU's payload is read in place or staged, but not both.
  const bool only_reads = is_on_gpu && std::ranges::any_of(candidates, reads);

  std::map<std::string_view, const Candidate*> by_wire;
  for (const Candidate& one : candidates) {
    const std::string& wire = offer_of(offers, one).stripe_wire;
    if (wire.empty() || one.max_bytes != SIZE_MAX || one.route.rail >= 32 || (only_reads && !reads(one))) continue;
    const Candidate*& best = by_wire[wire];
    if (best == nullptr || pace(&one) < pace(best)) best = &one;
  }
  std::vector<const Candidate*> members;
  members.reserve(by_wire.size());
  for (const auto& [wire, best] : by_wire) members.push_back(best);
  if (members.empty()) return members;
  std::ranges::stable_sort(members, {}, pace);

  const Candidate* fastest = members.front();
  const auto is_network = [&](const Candidate* one) { return offer_of(offers, *one).max_fragment != 0; };
  // Between GPUs that have their own fabric, the network is left to the pairs that have none.
  std::erase_if(members, [&](const Candidate* one) {
    return pace(one) > kSlowestShare * pace(fastest) || (is_on_gpu && is_network(one) && !is_network(fastest));
  });
  return members;
}

std::optional<Candidate> price_stripe(std::span<const Offer> offers, std::span<const Candidate> candidates) {
  const std::vector<const Candidate*> members = stripe_members(offers, candidates);
  if (members.size() < 2) return std::nullopt;
  const Candidate& fastest = *members.front();
  Route route{fastest.route.rail, Protocol::kStripe, fastest.route.fragment_bytes};
  std::vector<std::string> transports;
  std::vector<std::string> devices;
  Seconds fixed{};
  double bytes_per_second = 0;
  for (const Candidate* member : members) {
    route.stripe |= 1U << member->route.rail;
    add_once(transports, member->transport);
    add_once(devices, member->device);
    const Offer& offer = offer_of(offers, *member);
    const bool relays = member != &fastest && offer.max_fragment == 0;
    fixed = std::max(fixed, member->cost.at(relays ? kRelayedBytes : 0));
    // Between GPUs, the latency's part in a pace would outweigh much of what a second rail adds.
    bytes_per_second += 1 / (offer.max_fragment == 0 && offer.read ? offer.read->per_byte : pace(member)).count();
  }
  const Cost cost{fixed + kOverheadBytes * pace(&fastest), Seconds(1 / bytes_per_second)};
  return Candidate{route, join(transports, ","), join(devices, ","), SIZE_MAX, CostCurve(cost)};
}

}  // namespace fairlead
