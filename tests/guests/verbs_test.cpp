// What the verbs transport does beyond conformance. It needs an RDMA device. Usage: verbs_test PLUGIN_FILE

#include <dlfcn.h>
#include <sys/mman.h>

#include <fstream>

#include "../conformance/rail_test.h"
#include "verbs/completions.h"
#include "verbs_impostor.h"

namespace {
ibv_ah_attr last_route{};
int last_timeout = 0;
std::uint32_t most_inline = UINT32_MAX;
}  // namespace

// Sees what the plugin asks of the driver.
extern "C" __attribute__((visibility("default"))) int ibv_modify_qp(ibv_qp* qp, ibv_qp_attr* attr, int attr_mask) {
  static const auto real = reinterpret_cast<decltype(&ibv_modify_qp)>(dlvsym(RTLD_NEXT, __func__, "IBVERBS_1.1"));
  if ((attr_mask & IBV_QP_AV) != 0) last_route = attr->ah_attr;
  if ((attr_mask & IBV_QP_TIMEOUT) != 0) last_timeout = attr->timeout;
  return real(qp, attr, attr_mask);
}

// As the hns driver does, grants less than was asked for.
extern "C" __attribute__((visibility("default"))) ibv_qp* ibv_create_qp(ibv_pd* pd, ibv_qp_init_attr* qp_init_attr) {
  static const auto real = reinterpret_cast<decltype(&ibv_create_qp)>(dlvsym(RTLD_NEXT, __func__, "IBVERBS_1.1"));
  qp_init_attr->cap.max_inline_data = std::min(qp_init_attr->cap.max_inline_data, most_inline);
  return real(pd, qp_init_attr);
}

namespace fairlead::test {
namespace {

using namespace verbs;

long number_after(const char* label, const char* path) {
  std::ifstream file(path);
  for (std::string word; file >> word && word != label;) {
  }
  long number = -1;
  file >> number;
  return number;
}

long pinned_kib() { return number_after("VmPin:", "/proc/self/status"); }

class Verbs : public RailTest {
 protected:
  Address address_of(int rank) {
    return parse_exactly<Address>(job[rank].info().address, job[rank].info().address_bytes).value();
  }

  Call proper_call() { return {fabric.job_key(), 77, address_of(0).rail, 1, 3, 0, {kMostWindow, 1}}; }

  bool await(Impostor& impostor, const std::function<bool()>& done) {
    return job.run_until([&] {
      impostor.poll();
      return done();
    });
  }

  bool await(Impostor& impostor, rdma_cm_event_type event) {
    return await(impostor, [&] { return impostor.last_event == event; });
  }

  void expect_failure(int rank, int peer) {
    EXPECT_TRUE(job.run_until([&] { return !job[rank].lost.empty(); }));
    EXPECT_EQ(std::exchange(job[rank].lost, {}), std::vector{peer});
  }

  std::uint64_t remote_key_of(std::span<const std::byte> memory) {
    const fairlead_exposure exposure = job[0].expose(memory);
    const Key key = parse_exactly<Key>(exposure.key, exposure.key_bytes).value();
    job[0].withdraw(exposure);
    return key.remote_key;
  }
};

TEST_P(Verbs, RefusesStrayCallsWithoutHarm) {
  job[3].connect(job[0]);
  establish(3, 0);
  std::vector<Call> calls(9, proper_call());
  ++calls[0].job_key;
  ++calls[1].to_rail;
  calls[2].to_rank = 1;
  calls[3].from_rank = -1;
  calls[4].from_rank = kRanks;
  calls[5].from_rank = 0;
  calls[6].terms.window = 2 * kMostWindow;
  calls[7].terms.window = 3;
  calls[8].terms.read_depth = 0;
  std::vector<Bytes> strays = {{}, noise(5, 1), noise(56, 2)};
  for (const Call& call : calls) {
    const auto bytes = std::as_bytes(std::span(&call, 1));
    strays.emplace_back(bytes.begin(), bytes.end());
  }
  for (std::size_t i = 0; i < strays.size(); ++i) {
    Impostor stray;
    stray.call(address_of(0), strays[i]);
    ASSERT_TRUE(await(stray, RDMA_CM_EVENT_REJECTED)) << i;
  }
  carry(3, 0, 100);
}

TEST_P(Verbs, DropsACallerWhoseFragmentHasAnImpossibleLength) {
  for (const std::size_t bytes : {std::size_t{0}, kMaxFragment + 1}) {
    const Call call = proper_call();
    Impostor caller;
    caller.call(address_of(0), std::as_bytes(std::span(&call, 1)));
    ASSERT_TRUE(await(caller, RDMA_CM_EVENT_ESTABLISHED));
    caller.send(bytes);
    ASSERT_TRUE(await(caller, RDMA_CM_EVENT_DISCONNECTED)) << bytes;
    EXPECT_TRUE(job[0].from[3].empty());
  }
}

TEST_P(Verbs, FailsOnAWindowThatItDidNotOffer) {
  Impostor callee;
  const Address address = callee.listen(address_of(1), {2 * kMostWindow, 1});
  ASSERT_TRUE(job[0].connect(1, std::as_bytes(std::span(&address, 1))));
  ASSERT_TRUE(await(callee, [&] { return job[0].try_send(1, noise(8, 1)) || !job[0].lost.empty(); }));
  expect_failure(0, 1);
}

TEST_P(Verbs, FailsOnCreditsThatItNeverSpent) {
  Impostor callee;
  const Address address = callee.listen(address_of(1), {kMostWindow, 1});
  ASSERT_TRUE(job[0].connect(1, std::as_bytes(std::span(&address, 1))));
  ASSERT_TRUE(await(callee, [&] { return job[0].try_send(1, noise(8, 1)); }));
  ASSERT_TRUE(await(callee, [&] { return callee.has_received(); }));
  callee.send(0);
  expect_failure(0, 1);
}

TEST_P(Verbs, TriesNoAddressThatItCannotReach) {
  std::array<Address, 3> addresses = {address_of(1), address_of(1), address_of(1)};
  addresses[0].fabric = Fabric::kInfiniBand;
  addresses[1].ip.bytes[2] = 1;  // The guests' other cable.
  addresses[2].ip.version = 5;
  for (const Address& address : addresses) EXPECT_FALSE(job[0].connect(1, std::as_bytes(std::span(&address, 1))));
  EXPECT_FALSE(job[0].connect(1, noise(sizeof(Address) - 1, 1)));
}

TEST_P(Verbs, FailsWhereNobodyListens) {
  const Address address = address_of(1);
  job[1].close();
  job.asleep = 1;
  ASSERT_TRUE(job[0].connect(1, std::as_bytes(std::span(&address, 1))));
  expect_failure(0, 1);
}

TEST_P(Verbs, MindsAPeerThatClosedOnlyIfThereIsMoreToSend) {
  job[0].connect(job[1]);
  establish(0, 1);
  job[1].close();
  job.asleep = 1;
  run_for(Seconds(0.5));
  EXPECT_TRUE(job[0].lost.empty());
  EXPECT_FALSE(job[0].try_send(1, noise(8, 1)));
  expect_failure(0, 1);
}

TEST_P(Verbs, ReadsNothingThatAKeyDoesNotCover) {
  job[1].connect(job[0]);
  const Bytes memory = noise(100, 1);
  const fairlead_exposure good = job[0].expose(memory), another_rails = job[2].expose(memory);
  std::vector<Bytes> landings(4, Bytes(100));
  job[1].read(0, good, 1, landings[0]);
  job[1].read(0, good, SIZE_MAX, landings[1]);
  job[1].read(0, {nullptr, good.key, good.key_bytes - 1}, 0, landings[2]);
  job[1].read(0, another_rails, 0, landings[3]);
  ASSERT_TRUE(job.run_until([&] { return job[1].reads.size() == landings.size(); }));
  for (const Bytes& landing : landings) EXPECT_TRUE(!job[1].reads[landing.data()].empty() && landing == Bytes(100));
}

TEST_P(Verbs, KeepsARegistrationUntilItsPagesGo) {
  constexpr std::size_t kBytes = 1 << 20;
  const long before = pinned_kib();
  void* mapping = mmap(nullptr, kBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  const std::span memory(static_cast<std::byte*>(mapping), kBytes);
  const std::uint64_t key = remote_key_of(memory.first(kBytes / 2));
  EXPECT_EQ(remote_key_of(memory.subspan(100, 5000)), key);
  EXPECT_EQ(pinned_kib() - before, kBytes / 2 >> 10);

  mapping = mremap(mapping, kBytes, 64 * kBytes, MREMAP_MAYMOVE);
  ASSERT_NE(mapping, MAP_FAILED) << "watching a buffer must not split its mapping";
  munmap(mapping, 64 * kBytes);
  EXPECT_TRUE(job.run_until([&] { return pinned_kib() == before; }));
}

TEST_P(Verbs, KeepsABoundedNumberOfRegistrations) {
  constexpr std::size_t kPage = 4096, kPages = 300, kMostKept = 256;
  void* mapping = mmap(nullptr, kPages * kPage, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  const long before = pinned_kib();
  for (std::size_t page = 0; page < kPages; ++page) remote_key_of({static_cast<std::byte*>(mapping) + page * kPage, 1});
  EXPECT_TRUE(eventually([&] { return pinned_kib() - before == kMostKept * kPage >> 10; }));
  munmap(mapping, kPages * kPage);
}

// Both libraries call the kernel by writing to it.
TEST_P(Verbs, SeldomCallsTheKernelWhenIdle) {
  job[0].connect(job[1]);
  establish(0, 1);
  for (int i = 0; i < 1000; ++i) job[0].poll();
  const Clock::time_point start = Clock::now();
  const long before = number_after("syscw:", "/proc/self/io");
  for (int i = 0; i < 100'000; ++i) job[0].poll();
  const long calls = number_after("syscw:", "/proc/self/io") - before;
  EXPECT_LE(calls, 2 + since(start) / Seconds(1e-3));
}

TEST_P(Verbs, GivesTheDriverTheSettingsOfRoce) {
  if (address_of(0).fabric != Fabric::kRoce) GTEST_SKIP() << "this device is not RoCE";
  const std::array<std::array<const char*, 2>, 3> settings = {
      {{"FAIRLEAD_GID_INDEX", "1"}, {"FAIRLEAD_TRAFFIC_CLASS", "104"}, {"FAIRLEAD_SERVICE_LEVEL", "3"}}};
  job.close();
  for (const auto& [name, value] : settings) setenv(name, value, 1);
  job.open();
  for (const auto& [name, value] : settings) unsetenv(name);
  job[0].connect(job[1]);
  carry(0, 1, 100);
  EXPECT_EQ(last_route.grh.sgid_index, 1);
  EXPECT_EQ(last_route.grh.traffic_class, 104);
  EXPECT_EQ(last_route.sl, 3);
  EXPECT_EQ(last_timeout, 17);
}

TEST_P(Verbs, SendsInlineOnlyWhatTheAdapterHasGranted) {
  most_inline = 32;
  job[0].connect(job[1]);
  for (const std::size_t bytes : {32, 33, 192}) EXPECT_TRUE(job.send(0, 1, noise(bytes, 1)));
  EXPECT_TRUE(has_arrived(0, 1, 3));
  most_inline = UINT32_MAX;
}

TEST(Completions, AQueueFitsTheJobTheAdapterAndTheLimitOnPinning) {
  EXPECT_EQ(Completions::seats_per_queue(2, 1 << 22, SIZE_MAX), 4);
  EXPECT_EQ(Completions::seats_per_queue(1000, 1 << 22, 8 << 20), 64);
  EXPECT_EQ(Completions::seats_per_queue(1000, 1024, SIZE_MAX), 21);
  EXPECT_EQ(Completions::seats_per_queue(1000, 1 << 22, 256 << 10), 5);
  EXPECT_EQ(Completions::seats_per_queue(1000, 1 << 22, 40 << 10), 1);
}

INSTANTIATE_TEST_SUITE_P(Device, Verbs, testing::Values(0U));

}  // namespace
}  // namespace fairlead::test

int main(int argc, char** argv) {
  using namespace fairlead::test;
  testing::InitGoogleTest(&argc, argv);
  void* file = argc == 2 ? dlopen(argv[1], RTLD_NOW) : nullptr;
  const auto entry = reinterpret_cast<decltype(&fairlead_plugin_entry)>(dlsym(file, "fairlead_plugin_entry"));
  fairlead_reason why{"usage: verbs_test PLUGIN_FILE"};
  if (entry != nullptr) transport = *static_cast<const fairlead_transport*>(entry()->table);
  if (entry != nullptr && transport.devices(&why) != 0) return RUN_ALL_TESTS();
  std::cerr << why.text << '\n';
  return 2;
}
