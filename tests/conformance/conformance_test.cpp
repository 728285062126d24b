// What every transport must do. Usage: conformance PLUGIN_FILE|fake [--near|--far] [GoogleTest's options]
// Between two hosts, one runs it with --near and the other with --far, with a socket between their standard inputs.

#include <dlfcn.h>
#include <gtest/gtest.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <iostream>
#include <string_view>
#include <thread>

#include "base/error.h"
#include "far_rank.h"
#include "rail_test.h"

namespace fairlead::test {
namespace {

class Conformance : public RailTest {};

class Carrying : public RailTest {
 protected:
  void SetUp() override {
    if (!carries()) GTEST_SKIP() << "this rail only reads";
  }
};

class Reading : public RailTest {
 protected:
  void SetUp() override {
    if (!reads()) GTEST_SKIP() << "this rail does not read the host's memory";
    job.connect_all();
  }

  void expect_reads(int reader, std::size_t count) {
    ASSERT_TRUE(job.run_until([&] { return job[reader].reads.size() >= count; }));
    for (const auto& [token, error] : job[reader].reads) EXPECT_EQ(error, "");
  }

  const Bytes memory = noise((1 << 20) + 13, 1);
};

TEST_P(Conformance, DescribesItself) {
  const fairlead_rail_info& info = job[0].info();
  EXPECT_NE(info.device, nullptr);
  EXPECT_TRUE(carries() ? info.max_fragment >= FAIRLEAD_MIN_FRAGMENT : info.readable_kinds != 0);
  EXPECT_TRUE(!carries() || (info.latency_seconds > 0 && info.bytes_per_second > 0));
  EXPECT_TRUE(info.readable_kinds == 0 || (transport.expose && transport.withdraw && transport.read));
  EXPECT_TRUE(info.readable_kinds == 0 || info.read_bytes_per_second > 0);
  EXPECT_EQ(info.address_bytes == 0, (transport.flags & (FAIRLEAD_MEETS_ON_NODE | FAIRLEAD_USES_PIPE)) != 0);
}

TEST_P(Conformance, NamesItsDevicesAsItsRailsDo) {
  if (transport.device_name == nullptr) GTEST_SKIP() << "this transport has no devices to choose from";
  const std::string name = transport.device_name(GetParam());
  EXPECT_EQ(name, job[0].info().device);
  for (std::uint32_t other = 0; other < GetParam(); ++other) EXPECT_NE(name, transport.device_name(other));
}

TEST_P(Carrying, KeepsTheOrderOfAConnectionAndThenFallsIdle) {
  job.connect_all();
  carry(0, 1, 5000);
  EXPECT_TRUE(job.run_until([&] { return job[0].poll() == 0 && job[1].poll() == 0; }));
  EXPECT_EQ(job[1].from[0].size(), 5000U);
}

TEST_P(Carrying, CarriesEverySize) {
  job.connect_all();
  const std::size_t largest = job[0].info().max_fragment;
  const Bytes source = noise(largest + 64, 2);
  std::vector<Bytes>& arrived = job[1].from[0];
  // Past 4 KiB, only the sizes near the largest, and around each multiple of 4 KiB with or without a header.
  for (std::size_t size = 1; size <= largest; ++size) {
    if ((size + 8) % 4096 > 144 && size > 4096 && largest - size > 128) continue;
    const std::span sent = std::span(source).subspan(size % 61, size);
    ASSERT_TRUE(job.send(0, 1, sent) && has_arrived(0, 1, 1));
    ASSERT_TRUE(arrived.size() == 1 && same(arrived[0], sent)) << size << " bytes";
    arrived.clear();
  }
}

// A ring must not take what an older fragment left behind for a flag or a length.
TEST_P(Carrying, CarriesFragmentsThatLookLikeBookkeeping) {
  job.connect_all();
  Dice dice(3);
  for (std::uint64_t round = 0; round < 3000; ++round) {
    const std::array<std::uint64_t, 5> words = {0, ~0ULL, 1, round + dice.below(64),
                                                0x0101010101010101 * dice.below(4)};
    const std::vector<std::uint64_t> sent(1 + dice.below(40), dice.pick(words));
    ASSERT_TRUE(job.send(0, 1, std::as_bytes(std::span(sent))) && has_arrived(0, 1, round + 1));
    job[1].poll();
    ASSERT_EQ(job[1].from[0].size(), round + 1);
    ASSERT_TRUE(same(job[1].from[0].back(), std::as_bytes(std::span(sent))));
  }
}

TEST_P(Carrying, DeliversEverythingAfterBeingFull) {
  job.connect_all();
  establish(0, 1);
  for (int round = 0; round < 3; ++round) {
    const std::size_t sent = fill(0, 1);
    EXPECT_GT(sent, 0U);
    expect_fragments(0, 1, sent);
    job[1].from[0].clear();
  }
}

TEST_P(Carrying, DeliversFromAPeerThatIsNotConnected) {
  job[0].connect(job[1]);
  carry(0, 1, 2000);
}

TEST_P(Carrying, ServesOthersWhileOnePeerSleeps) {
  job.connect_all();
  establish(0, 1);
  job.asleep = 1;
  const std::size_t stuck = fill(0, 1);
  for (const int peer : {2, 3}) {
    carry(0, peer, 1000);
    carry(peer, 0, 1000);
    ASSERT_TRUE(job.send(0, peer, noise(job[0].info().max_fragment, 4)) && has_arrived(0, peer, 1001));
  }
  job.asleep = -1;
  expect_fragments(0, 1, stuck);
}

// A longer sleep outlasts the time-outs of a real fabric's handshake.
TEST_P(Carrying, ConnectsHoweverLateEitherRankPolls) {
  const char* setting = std::getenv("CONFORMANCE_SLEEP_SECONDS");
  const Seconds sleep(setting == nullptr ? 0.1 : std::strtod(setting, nullptr));
  job[0].connect(job[1]);
  job[1].connect(job[2]);
  for (int i = 0; i < 20; ++i) {
    job[1].poll();
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  job.asleep = 1;
  const std::size_t early = fill(0, 1);
  run_for(sleep);
  job.asleep = -1;
  ASSERT_TRUE(job.send(0, 1, fragment(0, 1, early)));
  expect_fragments(0, 1, early + 1);
  carry(1, 2, 100);
}

TEST_P(Carrying, HearsAQuietPeerDuringAFlood) {
  job.connect_all();
  establish(1, 0);
  ASSERT_TRUE(job.send(2, 0, fragment(2, 0, 0)));
  std::size_t flooded = 0;
  ASSERT_TRUE(job.run_until([&] {
    while (job[1].try_send(0, fragment(1, 0, flooded))) ++flooded;
    return !job[0].from[2].empty();
  }));
  expect_fragments(1, 0, flooded);
}

TEST_P(Carrying, LetsAHandlerConnectAndSend) {
  constexpr std::size_t kCount = 1000;
  job[0].connect(job[1]);
  std::size_t replies = 0;
  const auto reply = [&] {
    while (replies < job[1].from[0].size() && job[1].try_send(0, fragment(1, 0, replies))) ++replies;
    return replies == kCount;
  };
  job[1].on_arrival = [&](int) {
    if (job[1].from[0].size() == 1) job[1].connect(job[0]);
    reply();
  };
  carry(0, 1, kCount);
  ASSERT_TRUE(job.run_until(reply));
  expect_fragments(1, 0, kCount);
}

TEST_P(Carrying, JoinsAllPairsAtOnceWithAThreadForEachRank) {
  constexpr std::size_t kCount = 1000;
  job.connect_all();
  std::atomic<std::size_t> arrivals = 0;
  job.in_parallel([&](BareRail& rail) {
    std::array<std::size_t, kRanks> sent{};
    sent[rail.rank()] = kCount;
    rail.on_arrival = [&](int) { ++arrivals; };
    std::size_t seen = 0;
    const auto another_arrives = [&] {
      for (int peer = 0; peer < kRanks; ++peer) {
        while (sent[peer] < kCount && rail.try_send(peer, fragment(rail.rank(), peer, sent[peer]))) ++sent[peer];
      }
      if (rail.poll() == 0) std::this_thread::yield();
      return arrivals != seen;
    };
    // Each arrival has its own time limit, as all of them can take minutes in an emulator.
    while (seen < kCount * kRanks * (kRanks - 1) && eventually(another_arrives)) seen = arrivals;
    rail.on_arrival = nullptr;
  });
  for (int pair = 0; pair < kRanks * kRanks; ++pair) {
    if (pair / kRanks != pair % kRanks) expect_fragments(pair / kRanks, pair % kRanks, kCount);
  }
}

TEST_P(Carrying, StartsAfreshWhenReopened) {
  for (std::size_t round = 1; round <= 3; ++round) {
    job.connect_all();
    carry(0, 1, 300 * round);
    carry(1, 0, 7);
    job.close();
    job.open();
  }
}

TEST_P(Reading, CopiesAnyPartToAnyAlignmentAndNoFurther) {
  constexpr std::size_t kGuard = 16;
  const fairlead_exposure exposure = job[0].expose(memory);
  Dice dice(5);
  std::vector<std::pair<std::size_t, std::size_t>> parts = {{0, memory.size()}, {0, 1}, {memory.size() - 1, 1}};
  for (std::size_t i = 0; i < 40; ++i) parts.emplace_back(dice.below(1 << 19), 1 + dice.below(2 << i % 18));
  std::vector<Bytes> landings;
  for (std::size_t i = 0; i < parts.size(); ++i) {
    const auto [offset, bytes] = parts[i];
    job[1].read(0, exposure, offset, std::span(landings.emplace_back(noise(i + bytes + kGuard, i))).subspan(i, bytes));
  }
  expect_reads(1, parts.size());
  for (std::size_t i = 0; i < parts.size(); ++i) {
    Bytes expected = noise(landings[i].size(), i);
    std::memcpy(&expected[i], &memory[parts[i].first], parts[i].second);
    EXPECT_TRUE(same(landings[i], expected)) << parts[i].second << " bytes at " << parts[i].first;
  }
  job[0].withdraw(exposure);
}

TEST_P(Reading, KeepsManyExposuresAndReadersApart) {
  constexpr std::size_t kCount = 60;
  std::vector<Bytes> sources, landings;
  std::vector<fairlead_exposure> exposures;
  for (std::size_t i = 0; i < kCount; ++i) {
    job[0].withdraw(job[0].expose(memory));
    exposures.push_back(job[0].expose(sources.emplace_back(noise(5000, i))));
  }
  for (std::size_t i = 0; i < kCount; ++i) {
    job[1 + static_cast<int>(i % 3)].read(0, exposures[i], 0, landings.emplace_back(5000));
  }
  for (const int reader : {1, 2, 3}) expect_reads(reader, kCount / 3);
  for (std::size_t i = 0; i < kCount; ++i) {
    EXPECT_TRUE(same(landings[i], sources[i])) << i;
    job[0].withdraw(exposures[i]);
  }
}

TEST_P(Reading, StartsFromHandlersEvenOnAFullConnection) {
  if (!carries()) GTEST_SKIP() << "this rail only reads";
  const fairlead_exposure exposure = job[0].expose(memory);
  establish(1, 0);
  const std::size_t stuck = fill(1, 0);
  std::array<Bytes, 3> landings;
  landings.fill(Bytes(memory.size()));
  std::size_t started = 0;
  job[1].on_read = [&] {
    if (started < landings.size()) job[1].read(0, exposure, 0, landings[started++]);
  };
  job[1].on_arrival = [&](int) { job[1].on_read(); };
  job.asleep = 0;
  carry(2, 1, 1);
  job.asleep = -1;
  expect_reads(1, landings.size());
  for (const Bytes& landing : landings) EXPECT_TRUE(same(landing, memory));
  expect_fragments(1, 0, stuck);
  job[0].withdraw(exposure);
}

TEST_P(Reading, WritesNothingAfterClose) {
  const fairlead_exposure exposure = job[0].expose(memory);
  Bytes landing(100);
  job[1].read(0, exposure, 0, landing);
  job[1].close();
  std::ranges::fill(landing, std::byte{7});
  for (int i = 0; i < 100; ++i) job[0].poll();
  EXPECT_TRUE(same(landing, Bytes(100, std::byte{7})));
  EXPECT_TRUE(job[1].reads.empty());
  std::erase(job[0].lost, 1);
}

// What a rail remembers of an address may outlive the pages behind it.
TEST_P(Reading, FollowsAnAddressToItsNewPages) {
  constexpr std::size_t kBytes = 256 << 10;
  static constexpr int kAccess = PROT_READ | PROT_WRITE, kPrivate = MAP_PRIVATE | MAP_ANONYMOUS;
  const auto map = [](void* at, int flags) { return mmap(at, kBytes, kAccess, flags, -1, 0); };
  const std::vector<std::function<bool(std::byte*)>> changes = {
      [](std::byte*) { return true; },
      [&](std::byte* at) { return munmap(at, kBytes) == 0 && map(at, kPrivate | MAP_FIXED) == at; },
      [&](std::byte* at) { return map(at, kPrivate | MAP_FIXED) == at; },
      [](std::byte* at) { return madvise(at + kBytes / 2, kBytes / 4, MADV_DONTNEED) == 0; },
      [&](std::byte* at) {
        return mremap(map(nullptr, kPrivate), kBytes, kBytes, MREMAP_MAYMOVE | MREMAP_FIXED, at) == at;
      },
      [](std::byte*) {
        const pid_t child = fork();
        if (child == 0) _exit(0);
        return waitpid(child, nullptr, 0) == child;
      },
      [&](std::byte* at) { return map(at, MAP_SHARED | MAP_ANONYMOUS | MAP_FIXED) == at; },
      [](std::byte* at) { return madvise(at, kBytes, MADV_REMOVE) == 0; },
  };
  const std::span source(static_cast<std::byte*>(map(nullptr, kPrivate)), kBytes);
  const std::span landing(static_cast<std::byte*>(map(nullptr, kPrivate)), kBytes);
  for (std::size_t round = 0; round < 2 * changes.size(); ++round) {
    ASSERT_TRUE(changes[round / 2]((round % 2 == 0 ? source : landing).data())) << round;
    std::ranges::copy(noise(kBytes, round), source.begin());
    const fairlead_exposure exposure = job[0].expose(source);
    job[1].read(0, exposure, 0, landing);
    expect_reads(1, 1);
    job[1].reads.clear();
    job[0].withdraw(exposure);
    EXPECT_TRUE(same(landing, source)) << "round " << round;
  }
  munmap(source.data(), kBytes);
  munmap(landing.data(), kBytes);
}

INSTANTIATE_TEST_SUITE_P(Device, Conformance, testing::Range(0U, devices));
INSTANTIATE_TEST_SUITE_P(Device, Carrying, testing::Range(0U, devices));
INSTANTIATE_TEST_SUITE_P(Device, Reading, testing::Range(0U, devices));

/// Returns why it failed, or null.
const char* load(const char* path) {
  if (std::string_view(path) == "fake") {
    transport = *FakeFabric().table();
    return nullptr;
  }
  // A bare name would be looked for among the system's libraries.
  void* file = dlopen((std::strchr(path, '/') == nullptr ? std::string("./") + path : path).c_str(), RTLD_NOW);
  void* entry = file == nullptr ? nullptr : dlsym(file, "fairlead_plugin_entry");
  if (entry == nullptr) return dlerror();
  const fairlead_plugin* plugin = reinterpret_cast<decltype(&fairlead_plugin_entry)>(entry)();
  if (plugin == nullptr || plugin->table == nullptr) return "its fairlead_plugin_entry gives no table";
  if (plugin->kind != FAIRLEAD_PLUGIN_TRANSPORT) return "that plugin is no transport";
  const auto* table = static_cast<const fairlead_transport*>(plugin->table);
  std::memcpy(&transport, table, std::min(table->size, sizeof transport));
  if (!transport.devices || !transport.open || !transport.close || !transport.connect || !transport.poll) {
    return "its table lacks one of devices, open, close, connect and poll";
  }
  if (transport.configure != nullptr) {
    transport.configure(nullptr, [](void*, const char* name) -> const char* { return std::getenv(name); });
  }
  return nullptr;
}

}  // namespace
}  // namespace fairlead::test

int main(int argc, char** argv) {
  using namespace fairlead::test;
  constexpr int kSkipped = 77;
  constexpr const char* kUsage = "usage: fairlead-conformance transport-NAME.so [--near|--far] [GoogleTest's options]";
  const std::string_view first = argc < 2 ? "" : argv[1];
  if (first == "--version" || first == "--help" || first == "-h") {
    std::cout << (first == "--version" ? "fairlead-conformance " FAIRLEAD_VERSION : kUsage) << '\n';
    return 0;
  }
  if (const char* error = first.empty() || first.starts_with('-') ? kUsage : load(argv[1])) {
    std::cerr << "fairlead: " << error << '\n';
    return 2;
  }
  fairlead_reason why{};
  devices = transport.devices(&why);
  if (devices == 0) {
    std::cout << "skipped, as the transport has no device here: " << why.text << '\n';
    return kSkipped;
  }
  const std::string_view end = argc > 2 ? argv[2] : "";
  try {
    if (end == "--far") {
      serve_far_rank(transport, STDIN_FILENO);
      return 0;
    }
    if (end == "--near") transport = with_far_rank(transport, STDIN_FILENO);
    testing::InitGoogleTest(&argc, argv);
    // With a misspelt --near, the suite would pass on one host.
    const int known = end == "--near" ? 3 : 2;
    if (argc > known) throw fairlead::Error("unknown argument ", argv[known], "; ", kUsage);
  } catch (const fairlead::Error& error) {
    std::cerr << "fairlead: " << error.what() << '\n';
    return 2;
  }
  return RUN_ALL_TESTS();
}
