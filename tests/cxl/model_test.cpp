// The transport's own rings, blocks and records, on a model of caches that are not coherent.

#include <gtest/gtest.h>

#include <algorithm>
#include <deque>
#include <filesystem>
#include <fstream>
#include <memory>

#include "cache_model.h"
#include "cxl/blank.h"
#include "cxl/endpoint.h"
#include "support/bytes.h"

namespace fairlead::test {
namespace {

constexpr int kRanks = 3;
constexpr std::uint64_t kEpoch = 7;
constexpr std::uint64_t kSeeds = 12;

/// Three ranks, each on a host of its own. The first thing that goes wrong is kept as `fault`.
class Pod {
 public:
  explicit Pod(std::uint64_t seed, FlushSite omitted = {}) : model(layout_.bytes(), seed) {
    model.omitted = std::move(omitted);
    model.eviction_percent = seed % 3 * 35;
    model.meanwhile = [this] {
      if (running_ && model.dice.percent(15)) step(*model.dice.pick(ranks_));
    };
    for (int rank = 0; rank < kRanks; ++rank) ranks_.push_back(std::make_unique<Rank>(*this, rank));
    for (int pair = 0; pair < kRanks * kRanks; ++pair) {
      if (pair / kRanks != pair % kRanks) connect(pair / kRanks, pair % kRanks);
    }
  }

  /// Sends that many more between each pair. Evictions stop after a while, and everything must still arrive.
  void exchange(int count) {
    for (const auto& rank : ranks_) {
      for (int peer = 0; peer < kRanks; ++peer) rank->to[peer].to_send = peer == rank->site.rank ? 0 : count;
    }
    run(count * 2, [] { return false; });
    const unsigned evictions = std::exchange(model.eviction_percent, 0);
    if (!run(30'000, [this] { return is_quiet(); })) note("fragments are stuck");
    model.eviction_percent = evictions;
  }

  /// What the old connection held may be lost.
  void connect(int from, int to) {
    Rank& rank = *ranks_[from];
    Stream& stream = rank.to[to];
    stream.doomed = stream.in_flight.size();
    if (stream.link != nullptr) rank.endpoint.disconnect(*stream.link);
    stream.link = &rank.endpoint.connect(to, model.dice.next());
  }

  /// Leaves a fragment in the pool that its receiver has not looked at.
  void post(int from, int to, std::size_t bytes) {
    Rank& rank = *ranks_[from];
    if (!run(30'000, [&] { return try_send(rank, rank.to[to], bytes); })) note("a ring stays full");
    Cache::Rule{&rank.cache}.fence();
  }

  /// Has a stranger change what rank 0 has just sent rank 1. One of them must say so, and then they start again.
  void damage(std::size_t bytes, const std::function<void(shm::Slot&, std::byte* region)>& change) {
    connect(0, 1);
    post(0, 1, bytes);
    const cxl::Site memory{model.memory.front().bytes.data(), layout_, kEpoch, 0};
    change(*memory.slots(0, 1), memory.region(0));
    const unsigned evictions = std::exchange(model.eviction_percent, 0);
    expects_failure_ = true;
    const auto is_noticed = [this] {
      if (model.dice.percent(2)) ranks_[0]->endpoint.keep_house();
      return ranks_[0]->has_lost[1];
    };
    if (!run(30'000, is_noticed)) note("the damage goes unnoticed");
    connect(0, 1);
    connect(1, 0);
    ranks_[0]->has_lost = {};
    exchange(5);
    expects_failure_ = false;
    model.eviction_percent = evictions;
  }

  /// Rank 0 leaves, with lines that it has written for a peer on its own host. None may be left to land later.
  void leave() {
    Rank& rank = *ranks_[0];
    const Bytes unflushed = noise(layout_.region_bytes(), model.dice.next());
    std::ranges::copy(unflushed, rank.site.region(0));
    rank.endpoint.write_back_region({&rank.cache});
    const cxl::Site memory{model.memory.front().bytes.data(), layout_, kEpoch, 0};
    if (!same(unflushed, {memory.region(0), unflushed.size()})) note("dirty lines outlive their job");
  }

  /// The pool is zeroed for the next job, by a host other than the one that then looks at it.
  void erase() {
    const cxl::Site memory{model.memory.front().bytes.data(), layout_, kEpoch, 0};
    std::fill_n(memory.region(0), layout_.region_bytes(), std::byte{0});
    Rank& rank = *ranks_[1];
    if (!cxl::holds_only_zeros(rank.site.region(0), layout_.region_bytes(), Cache::Rule{&rank.cache})) {
      note("a blank pool seems to hold data");
    }
  }

 private:
  const cxl::Layout layout_{kRanks, 0};

 public:
  CacheModel model;
  std::string fault;

 private:
  struct Stream {
    cxl::Link<Cache::Rule>* link = nullptr;
    int to_send = 0;
    std::deque<Bytes> in_flight;
    std::size_t doomed = 0;  ///< How many of the first of those went into an earlier connection.
  };

  struct Rank {
    Rank(Pod& pod, int rank) : pod(pod), cache(pod.model), site{cache.base(), pod.layout_, kEpoch, rank} {}

    Pod& pod;
    Cache cache;
    cxl::Site site;
    fairlead_events events{sizeof events, this, arrived, nullptr, failed};
    cxl::Endpoint<Cache::Rule> endpoint{site, [this](int) { return Cache::Rule{&cache}; }, events};
    std::array<Stream, kRanks> to;
    std::array<bool, kRanks> has_lost{};
    bool is_in_call = false;
  };

  static void arrived(void* context, std::int32_t peer, const void* fragment, std::size_t bytes) {
    const Rank& rank = *static_cast<Rank*>(context);
    Stream& stream = rank.pod.ranks_[peer]->to[rank.site.rank];
    while (!stream.in_flight.empty()) {
      const bool is_it = same(stream.in_flight.front(), {static_cast<const std::byte*>(fragment), bytes});
      const bool is_doomed = stream.doomed != 0;
      stream.in_flight.pop_front();
      stream.doomed -= is_doomed ? 1 : 0;
      if (is_it) return;
      if (!is_doomed) break;
    }
    rank.pod.note("a wrong fragment arrives");
  }

  static void failed(void* context, std::int32_t peer, const char* error) {
    Rank& rank = *static_cast<Rank*>(context);
    rank.has_lost[peer] = true;
    if (!rank.pod.expects_failure_) rank.pod.note(error);
  }

  void note(const char* what) {
    if (fault.empty()) fault = what;
  }

  bool try_send(Rank& rank, Stream& stream, std::size_t bytes) {
    void* room = rank.endpoint.reserve(*stream.link, bytes);
    if (room == nullptr) return false;
    std::memcpy(room, stream.in_flight.emplace_back(noise(bytes, model.dice.next())).data(), bytes);
    rank.endpoint.commit(*stream.link, bytes);
    return true;
  }

  void step(Rank& rank) {
    if (std::exchange(rank.is_in_call, true)) return;
    Dice& dice = model.dice;
    rank.cache.let_time_pass();
    Stream& stream = dice.pick(rank.to);
    const std::size_t most = dice.percent(60) ? cxl::kMaxInSlot : dice.percent(90) ? 400 : cxl::kMaxFragment;
    if (stream.to_send > 0 && try_send(rank, stream, 1 + dice.below(most))) --stream.to_send;
    if (dice.percent(60)) rank.endpoint.poll([] { return true; });
    if (model.eviction_percent != 0 && dice.percent(1)) rank.endpoint.keep_house();
    rank.is_in_call = false;
  }

  bool run(int steps, const std::function<bool()>& done) {
    for (; steps != 0 && fault.empty(); --steps) {
      if (done()) return true;
      running_ = true;
      step(*model.dice.pick(ranks_));
      running_ = false;
    }
    return false;
  }

  bool is_quiet() const {
    return std::ranges::all_of(ranks_, [](const auto& rank) {
      return std::ranges::all_of(rank->to, [](const Stream& one) { return one.to_send == 0 && one.in_flight.empty(); });
    });
  }

  std::vector<std::unique_ptr<Rank>> ranks_;
  bool running_ = false;
  bool expects_failure_ = false;
};

void live_a_life(Pod& pod) {
  pod.exchange(100);
  pod.post(0, 1, 300);
  pod.post(0, 1, 8);
  pod.connect(0, 1);
  pod.exchange(50);
  pod.damage(8, [](shm::Slot& slot, std::byte*) { slot.stamp = 0; });
  pod.exchange(20);
  pod.leave();
  pod.erase();
}

/// Each line of the source that writes back or invalidates.
std::set<FlushSite> flush_sites() {
  std::set<FlushSite> sites;
  for (const char* folder : {"backends/cxl", "backends/shm"}) {
    for (const auto& entry : std::filesystem::directory_iterator(folder)) {
      std::ifstream file(entry.path());
      int number = 1;
      for (std::string line; std::getline(file, line); ++number) {
        if (line.find(".write_back(") != std::string::npos || line.find(".invalidate(") != std::string::npos) {
          sites.emplace(entry.path().filename(), number);
        }
      }
    }
  }
  return sites;
}

TEST(CacheModel, CarriesEveryFragmentAndReachesEveryFlush) {
  for (std::uint64_t seed = 0; seed < kSeeds; ++seed) {
    Pod pod(seed);
    live_a_life(pod);
    EXPECT_EQ(pod.fault, "") << "seed " << seed;
    EXPECT_EQ(pod.model.reached, flush_sites());
  }
}

TEST(CacheModel, FailsWithoutAnyOneFlush) {
  const std::set<FlushSite> sites = flush_sites();
  EXPECT_FALSE(sites.empty());
  for (const FlushSite& site : sites) {
    std::string fault;
    for (std::uint64_t seed = 0; seed < kSeeds && fault.empty(); ++seed) {
      Pod pod(seed, site);
      live_a_life(pod);
      fault = pod.fault;
    }
    std::cout << "without " << site.first << ':' << site.second << ", " << fault << '\n';
    EXPECT_NE(fault, "");
  }
}

TEST(CacheModel, TakesNoLengthOffsetOrByteOnTrust) {
  Pod pod(1);
  for (const std::uint32_t bytes : {0U, 7U, 49U, std::uint32_t{cxl::kMaxFragment + 1}, ~0U}) {
    pod.damage(8, [&](shm::Slot& slot, std::byte*) { slot.bytes = bytes; });
  }
  const auto region_bytes = static_cast<std::uint32_t>(cxl::Layout(kRanks, 0).region_bytes());
  for (const std::uint32_t offset : {0U, region_bytes - 299, region_bytes - 300, 1U << 31, ~0U}) {
    pod.damage(300, [&](shm::Slot& slot, std::byte*) { slot.offset = offset; });
  }
  pod.damage(8, [](shm::Slot& slot, std::byte*) { slot.data[7] ^= std::byte{1}; });
  pod.damage(9000, [](shm::Slot& slot, std::byte* region) { region[slot.offset + 8999] ^= std::byte{1}; });
  EXPECT_EQ(pod.fault, "");
}

}  // namespace
}  // namespace fairlead::test
