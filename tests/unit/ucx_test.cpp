// What the conformance suite does not ask of the ucx transport. Usage, on a host of tests/rigs/netns: ucx_test
// PLUGIN_FILE

#include <dlfcn.h>
#include <gtest/gtest.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <iostream>
#include <thread>

#include "../../backends/ucx/wire.h"
#include "base/clock.h"
#include "support/rail_job.h"

namespace fairlead::test {
namespace {

constexpr std::uint64_t kKey = 0x5EED;
const fairlead_transport* transport = nullptr;

std::vector<int> listening_sockets() {
  std::vector<int> found;
  for (int descriptor = 0; descriptor < 256; ++descriptor) {
    int listens = 0;
    socklen_t size = sizeof listens;
    if (getsockopt(descriptor, SOL_SOCKET, SO_ACCEPTCONN, &listens, &size) == 0 && listens != 0) {
      found.push_back(descriptor);
    }
  }
  return found;
}

/// The addresses that this process listens on.
std::vector<sockaddr_in> listeners() {
  std::vector<sockaddr_in> found;
  for (const int socket : listening_sockets()) {
    sockaddr_in address{};
    socklen_t size = sizeof address;
    if (getsockname(socket, reinterpret_cast<sockaddr*>(&address), &size) == 0) found.push_back(address);
  }
  return found;
}

bool all_calls_are_accepted() {
  return std::ranges::none_of(listening_sockets(), [](int socket) {
    pollfd question{socket, POLLIN, 0};
    return poll(&question, 1, 0) > 0;
  });
}

int call(const sockaddr_in& port) {
  const int stray = socket(AF_INET, SOCK_STREAM, 0);
  EXPECT_EQ(connect(stray, reinterpret_cast<const sockaddr*>(&port), sizeof port), 0);
  return stray;
}

bool has_ended(int stray) {
  char byte = 0;
  const ssize_t received = recv(stray, &byte, 1, MSG_DONTWAIT);
  return received == 0 || (received < 0 && errno != EAGAIN);
}

class Ucx : public testing::Test {
 protected:
  void SetUp() override {
    testing::internal::CaptureStdout();  // Where UCX logs.
    job.connect_all();
    expect_traffic();
  }

  void TearDown() override {
    job.close();
    EXPECT_EQ(testing::internal::GetCapturedStdout(), "");
  }

  /// Each rank hears the other's one fragment, and has heard nothing else.
  void expect_traffic(RailJob& pair) {
    for (const int to : {0, 1}) {
      const Bytes sent = noise(100, ++fragments_);
      std::vector<Bytes>& arrived = pair[to].from[1 - to];
      ASSERT_TRUE(pair.send(1 - to, to, sent) && pair.run_until([&] { return !arrived.empty(); }));
      EXPECT_TRUE(arrived.size() == 1 && same(arrived[0], sent));
      EXPECT_TRUE(pair[to].lost.empty());
      arrived.clear();
    }
  }
  void expect_traffic() { expect_traffic(job); }

  void run_for(
      Seconds time, const std::function<void()>& also = [] {}) {
    const Clock::time_point start = Clock::now();
    ASSERT_TRUE(job.run_until([&] {
      also();
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
      return since(start) > time;
    }));
  }

  void expect_no_way_in_for(BareRail& stranger) {
    stranger.connect(job[0]);
    run_for(Seconds(0.2), [&] {
      stranger.poll();
      EXPECT_FALSE(stranger.try_send(0, noise(8, 0)));
    });
    expect_traffic();
  }

  RailJob job{*transport, 0, 2, kKey};

 private:
  std::uint64_t fragments_ = 0;
};

TEST_F(Ucx, IgnoresARankOfAnotherJob) {
  RailJob other(*transport, 0, 2, kKey + 1);
  expect_no_way_in_for(other[1]);
}

TEST_F(Ucx, IgnoresARankThatTheJobDoesNotHave) {
  RailJob larger(*transport, 0, 3, kKey);
  expect_no_way_in_for(larger[2]);
}

TEST_F(Ucx, OutlivesStrayConnections) {
  const std::vector<sockaddr_in> ports = listeners();
  ASSERT_EQ(ports.size(), 2U);
  std::vector<int> lingering;
  for (const sockaddr_in& port : ports) {
    for (const std::size_t bytes : {0, 3, 8, 50'000}) {
      for (const std::string_view ending : {"close", "reset", "stay"}) {
        const int stray = call(port);
        EXPECT_GE(send(stray, noise(bytes, bytes).data(), bytes, MSG_DONTWAIT | MSG_NOSIGNAL), 0);
        const linger abrupt{1, 0};
        if (ending == "reset") setsockopt(stray, SOL_SOCKET, SO_LINGER, &abrupt, sizeof abrupt);
        if (ending == "stay") {
          lingering.push_back(stray);
        } else {
          close(stray);
        }
      }
    }
  }
  run_for(Seconds(0.1));
  expect_traffic();
  for (const int rank : {0, 1}) job[rank].disconnect(1 - rank);
  run_for(Seconds(0.05));
  job.connect_all();
  expect_traffic();
  for (const int stray : lingering) close(stray);
}

TEST_F(Ucx, ShutsOutAStrayThatSpeaksUcx) {
  constexpr std::uint64_t kGreeting = 0xCAFEBABE12345678;
  for (const sockaddr_in& port : listeners()) {
    for (std::size_t seed = 0; seed < 40; ++seed) {
      Bytes stream = noise(8 + seed * seed * 30, seed);
      // Some have a wrong key in front.
      std::memcpy(stream.data() + seed % 2 * 8, &kGreeting, sizeof kGreeting);
      const int stray = call(port);
      EXPECT_GT(send(stray, stream.data(), stream.size(), MSG_DONTWAIT | MSG_NOSIGNAL), 0);
      EXPECT_TRUE(job.run_until([&] { return has_ended(stray); })) << seed;
      close(stray);
    }
  }
  expect_traffic();
}

TEST_F(Ucx, KeepsFewSilentStrays) {
  const sockaddr_in port = listeners().at(0);
  std::vector<int> strays(200);
  for (int& stray : strays) {
    stray = call(port);
    if ((&stray - strays.data()) % 50 != 0) continue;
    ASSERT_TRUE(job.run_until(all_calls_are_accepted));  // With the backlog full, the next call would block.
  }
  EXPECT_TRUE(job.run_until([&] { return std::ranges::count_if(strays, has_ended) == 200 - 128 - 2 * 2; }));
  for (const int rank : {0, 1}) job[rank].disconnect(1 - rank);
  run_for(Seconds(0.05));
  job.connect_all();
  expect_traffic();
  job.close();
  for (const int stray : strays) close(stray);
}

TEST_F(Ucx, KeepsListeningAfterMoreStraysThanItHasDescriptors) {
  const std::vector<sockaddr_in> ports = listeners();
  std::vector<int> strays;
  for (int i = 0; i < 500; ++i) {
    const sockaddr_in& port = ports.at(0);
    strays.push_back(socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0));
    std::ignore = connect(strays.back(), reinterpret_cast<const sockaddr*>(&port), sizeof port);
  }
  rlimit usual{};
  ASSERT_EQ(getrlimit(RLIMIT_NOFILE, &usual), 0);
  const rlimit few{static_cast<rlim_t>(strays.back()) + 300, usual.rlim_max};
  ASSERT_EQ(setrlimit(RLIMIT_NOFILE, &few), 0);
  run_for(Seconds(0.05));
  setrlimit(RLIMIT_NOFILE, &usual);
  for (const int stray : strays) close(stray);
  EXPECT_EQ(listeners().size(), ports.size());
  expect_traffic();
}

// UCX keeps one of two sockets that cross, and may choose before the key has been sent on it.
TEST_F(Ucx, ConnectsAtAnyStepOfThePeersCall) {
  for (int round = 0; round < 40 && !HasFailure(); ++round) {
    SCOPED_TRACE(round);
    RailJob pair(*transport, 0, 2, kKey);
    BareRail &early = pair[round % 2], &late = pair[1 - round % 2];
    early.connect(late);
    for (int step = 0; step < 3; ++step) {
      early.poll();
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
    for (int step = 0; step < round / 2 % 4; ++step) late.poll();
    late.connect(early);
    for (int step = 0; step < 4; ++step) late.poll();
    expect_traffic(pair);
  }
}

TEST_F(Ucx, LetsGoOfMemoryThatIsWithdrawnInTheMiddleOfARead) {
  constexpr std::size_t kBytes = 64 << 20;  // More than the sockets hold.
  void* memory = mmap(nullptr, kBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  const fairlead_exposure exposure = job[0].expose({static_cast<std::byte*>(memory), kBytes});
  Bytes landing(kBytes);
  job[1].read(0, exposure, 0, landing);
  job.asleep = 1;
  run_for(Seconds(0.1));
  job[0].withdraw(exposure);
  std::memset(memory, 1, kBytes);
  job.asleep = -1;
  ASSERT_TRUE(job.run_until([&] { return !job[1].reads.empty(); }));
  EXPECT_NE(job[1].reads.begin()->second, "");
  EXPECT_EQ(std::memchr(landing.data(), 1, kBytes), nullptr);
  munmap(memory, kBytes);
}

TEST_F(Ucx, RefusesReadsOutsideAStandingExposure) {
  const Bytes memory = noise(1000, 1);
  const fairlead_exposure exposure = job[0].expose(memory);
  ucx::Key too_long = *static_cast<const ucx::Key*>(exposure.key), unknown = too_long;
  too_long.bytes *= 2;
  ++unknown.serial;
  std::vector<Bytes> landings(4, Bytes(1000));
  job[1].read(0, exposure, 1, landings[0]);
  job[1].read(0, {nullptr, &too_long, sizeof too_long}, 1, landings[1]);
  job[1].read(0, {nullptr, &unknown, sizeof unknown}, 0, landings[2]);
  job[1].read(0, {nullptr, exposure.key, exposure.key_bytes - 1}, 0, landings[3]);
  ASSERT_TRUE(job.run_until([&] { return job[1].reads.size() == landings.size(); }));
  for (const Bytes& landing : landings) {
    EXPECT_NE(job[1].reads.at(landing.data()), "");
    EXPECT_TRUE(same(landing, Bytes(1000)));
  }
  job[0].withdraw(exposure);
  expect_traffic();
}

TEST_F(Ucx, TakesAClosedRailForAFailureOnlyWhenItIsNeeded) {
  job[1].close();
  job.asleep = 1;
  run_for(Seconds(0.05));
  EXPECT_TRUE(job[0].lost.empty());
  EXPECT_FALSE(job[0].try_send(1, noise(8, 0)));
  EXPECT_TRUE(job.run_until([&] { return !job[0].lost.empty(); }));
}

TEST_F(Ucx, ReachesOnlyItsSubnetAndNotItsOwnAddressOnAnotherNode) {
  const std::array<std::int32_t, 2> on_node = {0, 1};
  fairlead_job wider{};
  wider.size = sizeof wider;
  wider.ranks = 3;
  wider.node_members = on_node.data();
  wider.node_size = on_node.size();
  const fairlead_events events{};
  for (const std::uint32_t device : {0, 1}) {
    fairlead_rail_info info{};
    fairlead_reason why{};
    fairlead_rail* rail = transport->open(&wider, device, &events, &info, &why);
    ASSERT_NE(rail, nullptr) << why.text;
    const fairlead_rail_info& peer = job[1].info();
    EXPECT_EQ(transport->connect(rail, 2, peer.address, peer.address_bytes), nullptr);
    EXPECT_EQ(transport->connect(rail, 1, peer.address, peer.address_bytes - 1), nullptr);
    EXPECT_EQ(transport->connect(rail, 1, peer.address, peer.address_bytes) != nullptr, device == 0);
    transport->close(rail);
  }
}

TEST_F(Ucx, LeavesSignalsAndTheEnvironmentAlone) {
  EXPECT_EQ(std::getenv("UCX_HANDLE_ERRORS"), nullptr);
  for (const int signal : {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGHUP}) {
    struct sigaction action {};
    ASSERT_EQ(sigaction(signal, nullptr, &action), 0);
    EXPECT_TRUE(action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN) << strsignal(signal);
  }
}

}  // namespace
}  // namespace fairlead::test

int main(int argc, char** argv) {
  using fairlead::test::transport;
  testing::InitGoogleTest(&argc, argv);
  void* file = argc == 2 ? dlopen(argv[1], RTLD_NOW | RTLD_LOCAL) : nullptr;
  void* entry = file == nullptr ? nullptr : dlsym(file, "fairlead_plugin_entry");
  if (entry == nullptr) {
    std::cerr << "ucx_test: " << (argc == 2 ? dlerror() : "give the plugin's file") << '\n';
    return 2;
  }
  transport =
      static_cast<const fairlead_transport*>(reinterpret_cast<decltype(&fairlead_plugin_entry)>(entry)()->table);
  return RUN_ALL_TESTS();
}
