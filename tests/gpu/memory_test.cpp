#include <atomic>
#include <cstdlib>
#include <deque>
#include <thread>

#include "gpu/fixture.h"

namespace fairlead::test {
namespace {

constexpr std::size_t kMiB = 1 << 20;

CUcontext current_handle() {
  CUcontext current = nullptr;
  CALL_DRIVER(cuCtxGetCurrent, &current);
  return current;
}

bool has_primary_context(int ordinal) {
  unsigned flags = 0;
  int active = 0;
  CALL_DRIVER(cuDevicePrimaryCtxGetState, ordinal, &flags, &active);
  return active != 0;
}

/// Uses every resource that the plugin has in the current context.
void exercise(Plugin& plugin, std::uint64_t seed) {
  const Bytes bytes = noise(4096, seed);
  const Layout halves = Layout::bytes(8).resized(16);
  const Memory from(Kind::kDevice, noise(8192, 0));
  const Memory to(Kind::kDevice, 8192);
  plugin.copy(Buffer::of(from.data(), 512, halves), Buffer::of(bytes.data(), bytes.size()));
  plugin.copy(Buffer::of(to.data(), 512, halves), Buffer::of(from.data(), 512, halves));
  EXPECT_TRUE(same(plugin.fetch(Buffer::of(to.data(), 512, halves)), bytes));
}

/// Returns the number of the first step that goes wrong, or 0.
int meet_a_late_gpu() {
  Plugin plugin;
  int number = 0;
  const Buffer host = Buffer::of(&number, sizeof number);
  if (is_on_gpu(plugin.classified(host)) || cuda::is_initialised()) return 1;
  if (!start_driver().empty()) return 2;
  if (is_on_gpu(plugin.classified(host)) || !plugin.copier.staging(64)) return 3;
  if (current_handle() != nullptr || has_primary_context(0)) return 4;
  const OwnContext context;
  const Bytes bytes = noise(100, 1);
  const Memory memory(Kind::kDevice, bytes);
  if (!is_on_gpu(plugin.classified(memory.buffer())) || !same(plugin.fetch(memory.buffer()), bytes)) return 5;
  return has_primary_context(0) ? 6 : 0;
}

TEST(AFreshProcess, IsNeitherInitialisedNorGivenAContextYetItsFirstPointerIsSeen) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const std::string problem = testing::internal::InDeathTestChild() ? "" : start_driver();
  if (!problem.empty()) GTEST_SKIP() << problem;
  EXPECT_EXIT(std::_Exit(meet_a_late_gpu()), testing::ExitedWithCode(0), "");
}

TEST_F(OnGpu, TellsWhatTheCpuMayTouch) {
  for (const Kind kind : kKinds) {
    const Memory memory(kind, 5000);
    const bool is_host = kind == Kind::kPageable || kind == Kind::kPinned;
    EXPECT_EQ(is_on_gpu(plugin.classified(memory.buffer())), !is_host) << static_cast<int>(kind);
    EXPECT_EQ(is_on_gpu(plugin.classified(memory.buffer().part(4999, 1))), !is_host) << static_cast<int>(kind);
  }
}

TEST_F(OnGpu, CopiesBetweenAllKindsOfMemory) {
  std::uint64_t seed = 0;
  for (const Kind source : kKinds) {
    for (const Kind target : kKinds) {
      const Bytes bytes = noise(70'001, ++seed);
      const Memory from(source, bytes);
      const Memory to(target, bytes.size());
      plugin.copy(to.buffer(), from.buffer());
      EXPECT_TRUE(same(to.read(), bytes)) << seed;
    }
  }
}

TEST_F(OnGpu, CopiesAHostBufferThatIsPinnedInParts) {
  constexpr std::size_t kPart = 64 << 10;
  const Bytes bytes = noise(4 * kPart - 5, 7);
  const Memory device(Kind::kDevice, bytes);
  const Memory other(Kind::kDevice, bytes.size());
  Bytes room(5 * kPart);
  std::byte* host = room.data() + kPart - reinterpret_cast<std::uintptr_t>(room.data()) % kPart;
  for (std::byte* part : {host + kPart, host + 2 * kPart}) CALL_DRIVER(cuMemHostRegister, part, kPart, 0);
  plugin.copy(Buffer::of(host, bytes.size()), device.buffer());
  plugin.copy(other.buffer(), Buffer::of(host, bytes.size()));
  for (std::byte* part : {host + kPart, host + 2 * kPart}) CALL_DRIVER(cuMemHostUnregister, part);
  EXPECT_TRUE(same(other.read(), bytes));
}

TEST_F(OnGpu, SeesWhatTheDefaultStreamWasStillWriting) {
  for (const Kind kind : {Kind::kDevice, Kind::kManaged, Kind::kPool, Kind::kCreated}) {
    const OwnContext unmarked;
    const Memory memory(kind, kMiB);
    const Memory other(Kind::kDevice, kMiB);
    for (unsigned char value = 1; value < 4; ++value) {
      for (int ahead = 0; ahead < 10; ++ahead) CALL_DRIVER(cuMemsetD8, other.address(), 0, kMiB);
      CALL_DRIVER(cuMemsetD8, memory.address(), value, kMiB);
      EXPECT_TRUE(same(plugin.fetch(memory.buffer()), Bytes(kMiB, std::byte{value}))) << static_cast<int>(kind);
    }
  }
}

TEST_F(OnGpu, WorksWhileTheDefaultStreamWaitsForTheMessage) {
  const Bytes bytes = noise(1000, 1);
  const Memory known(Kind::kDevice, bytes);
  const Memory fresh(Kind::kDevice, bytes);
  const Memory to(Kind::kPinned, 2 * bytes.size());
  plugin.copy(to.buffer(), known.buffer());
  std::atomic<bool> released = false;
  const auto hold = [](void* flag) { static_cast<std::atomic<bool>*>(flag)->wait(false); };
  CALL_DRIVER(cuLaunchHostFunc, nullptr, hold, &released);
  plugin.copy(to.buffer(), known.buffer());
  plugin.copy(to.buffer().part(1000, 1000), fresh.buffer());
  EXPECT_TRUE(same({to.data() + 1000, 1000}, bytes));
  released = true;
  released.notify_all();
  CALL_DRIVER(cuStreamSynchronize, nullptr);
}

TEST_F(OnGpu, WorksWhileTheProgramCapturesAGraphAndDoesNotSpoilIt) {
  const Bytes bytes = noise(4096, 6);
  const Memory from(Kind::kDevice, bytes);
  const Memory to(Kind::kDevice, 2 * bytes.size());
  const Layout halves = Layout::bytes(8).resized(16);
  const cuda::Stream stream{cuda::Context(current_handle())};
  CALL_DRIVER(cuStreamBeginCapture, stream.handle(), CU_STREAM_CAPTURE_MODE_GLOBAL);
  {
    Plugin own;
    own.copy(Buffer::of(to.data(), 512, halves), from.buffer());
    EXPECT_TRUE(own.copier.scratch(own.classified(to.buffer()), 100));
    EXPECT_TRUE(same(own.fetch(Buffer::of(to.data(), 512, halves)), bytes));
  }
  CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_GLOBAL;
  CALL_DRIVER(cuThreadExchangeStreamCaptureMode, &mode);
  EXPECT_EQ(mode, CU_STREAM_CAPTURE_MODE_GLOBAL);
  CUgraph graph = nullptr;
  CALL_DRIVER(cuStreamEndCapture, stream.handle(), &graph);
  if (graph != nullptr) CALL_DRIVER(cuGraphDestroy, graph);
}

TEST_F(OnGpu, ServesAThreadThatHasNoContextAndGivesItNone) {
  for (const Kind kind : {Kind::kDevice, Kind::kPool, Kind::kCreated}) {
    const Bytes bytes = noise(1000, 2);
    const Memory memory(kind, bytes);
    std::thread([&] {
      EXPECT_TRUE(same(plugin.fetch(memory.buffer()), bytes));
      EXPECT_EQ(current_handle(), nullptr);
    }).join();
  }
}

TEST_F(OnGpu, PacksAndReducesAcrossContextsAndGpusAndLeavesTheCurrentOne) {
  int gpus = 0;
  CALL_DRIVER(cuDeviceGetCount, &gpus);
  const Bytes bytes = noise(4096, 3);
  const Memory first(Kind::kDevice, bytes);
  const OwnContext context(gpus - 1);
  const Memory second(Kind::kDevice, 2 * bytes.size());
  const Layout halves = Layout::bytes(8).resized(16);
  plugin.copy(Buffer::of(second.data(), 512, halves), first.buffer());
  EXPECT_TRUE(same(plugin.fetch(Buffer::of(second.data(), 512, halves)), bytes));
  plugin.copy(second.buffer(), first.buffer());
  plugin.reduce(Operator::kBitXor, Scalar::kByte, first.buffer(), second.buffer().part(0, 4096), first.buffer());
  EXPECT_TRUE(same(first.read(), Bytes(4096)));
  EXPECT_EQ(current_handle(), context.handle());
}

TEST_F(OnGpu, OutlivesContextsThatAreDestroyed) {
  for (int round = 0; round < 3; ++round) {
    const OwnContext context;
    exercise(plugin, round);
  }
}

TEST_F(OnGpu, OutlivesAResetOfTheDevice) {
  for (int round = 0; round < 3; ++round) {
    const cuda::PrimaryContext primary(0);
    CALL_DRIVER(cuCtxSetCurrent, primary.context().handle());
    exercise(plugin, round);
    CALL_DRIVER(cuDevicePrimaryCtxReset, 0);
  }
}

// One that it lacked would only return CUDA_ERROR_NOT_SUPPORTED, and the code that needs it would go untested.
TEST_F(OnStandIn, HasEveryCallThatTheBackendsBind) {
#define FAIRLEAD_CUDA_NAME(name) FAIRLEAD_NAME_OF(name),
  for (const char* name : {FAIRLEAD_CUDA_CALLS(FAIRLEAD_CUDA_NAME) FAIRLEAD_CUDA_PEER_CALLS(FAIRLEAD_CUDA_NAME)}) {
    EXPECT_NO_THROW(driver_symbol(name)) << name;
  }
}

TEST_F(OnStandIn, WaitsForTheDefaultStreamOnlyAtItsFirstSightOfAnAllocation) {
  for (const Kind kind : {Kind::kDevice, Kind::kManaged, Kind::kPool, Kind::kCreated}) {
    const OwnContext unmarked;
    const Memory memory(kind, 100);
    const long long before = counter("cuEventRecord");
    for (int sight = 0; sight < 3; ++sight) plugin.classified(memory.buffer());
    EXPECT_EQ(counter("cuEventRecord") - before, 1) << static_cast<int>(kind);
  }
}

TEST_F(OnStandIn, WaitsEveryTimeForMemoryThatNothingCanMark) {
  const OwnContext unmarked;
  const Memory memory(Kind::kCreated, kMiB);
  fail("cuCtxSetFlags=NOT_SUPPORTED");
  for (unsigned char value = 1; value < 4; ++value) {
    for (int ahead = 0; ahead < 10; ++ahead) CALL_DRIVER(cuMemsetD8, memory.address(), 0, kMiB);
    CALL_DRIVER(cuMemsetD8, memory.address(), value, kMiB);
    EXPECT_TRUE(same(plugin.fetch(memory.buffer()), Bytes(kMiB, std::byte{value})));
  }
}

TEST_F(OnStandIn, MakesNoBlockingStreamAndLeavesNothingBehind) {
  const long long before[] = {counter("blocking_streams_made"), counter("device_bytes"), counter("pinned_bytes")};
  {
    Plugin own;
    exercise(own, 1);
    EXPECT_GT(counter("pinned_bytes"), before[2]);
  }
  EXPECT_EQ(counter("blocking_streams_made"), before[0]);
  EXPECT_EQ(counter("device_bytes"), before[1]);
  EXPECT_EQ(counter("pinned_bytes"), before[2]);
}

TEST_F(OnStandIn, LevelsOffOverAThousandAllocations) {
  const auto held = [&] {
    return std::array{counter("device_bytes"), counter("pinned_bytes"), counter("cuEventCreate"),
                      counter("cuMemHostRegister")};
  };
  exercise(plugin, 0);
  const auto level = held();
  for (int round = 1; round <= 1000 && !HasFailure(); ++round) exercise(plugin, round);
  EXPECT_EQ(held(), level);
}

TEST_F(OnStandIn, PinsABoundedAmountAndThenGivesOrdinaryMemory) {
  exercise(plugin, 0);
  const long long before = counter("pinned_bytes");
  std::deque<Lease> leases;
  for (int i = 0; i < 20; ++i) ASSERT_TRUE(leases.emplace_back(plugin.copier.staging(10 * kMiB)));
  EXPECT_LE(counter("pinned_bytes") - before, 128 * kMiB);
  EXPECT_TRUE(cuda::Pointer::at(leases.front().data()).is_pinned());
  EXPECT_FALSE(cuda::Pointer::at(leases.back().data()).is_pinned());
}

TEST_F(OnStandIn, KeepsItsSmallScratchWhenALargeOneGoes) {
  const Memory memory(Kind::kDevice, 100);
  const Buffer near = plugin.classified(memory.buffer());
  const long long before = counter("cuMemAlloc");
  for (const std::size_t bytes : {kMiB, 300 * kMiB, kMiB}) EXPECT_TRUE(plugin.copier.scratch(near, bytes));
  EXPECT_EQ(counter("cuMemAlloc") - before, 2);
}

TEST_F(OnStandIn, GoesOnWithoutPinnedOrSpareDeviceMemory) {
  const Bytes bytes = noise(4096, 4);
  const Layout halves = Layout::bytes(64).resized(128);
  const Memory from(Kind::kDevice, 8192);
  const Memory to(Kind::kDevice, 8192);
  fail("cuMemAlloc=OUT_OF_MEMORY,cuMemHostRegister=OUT_OF_MEMORY");
  plugin.copy(Buffer::of(from.data(), 64, halves), Buffer::of(bytes.data(), bytes.size()));
  plugin.copy(Buffer::of(to.data(), 64, halves), Buffer::of(from.data(), 64, halves));
  EXPECT_TRUE(same(plugin.fetch(Buffer::of(to.data(), 64, halves)), bytes));
  EXPECT_FALSE(plugin.copier.scratch(plugin.classified(to.buffer()), 100));
}

TEST_F(OnStandIn, GoesOnWithoutKernelsAndSaysSoOnce) {
  fail("cuModuleLoadData=NO_BINARY_FOR_GPU");
  testing::internal::CaptureStderr();
  exercise(plugin, 5);
  const std::string said = testing::internal::GetCapturedStderr();
  EXPECT_TRUE(said.starts_with("fairlead: cannot load the GPU kernels")) << said;
  EXPECT_EQ(std::ranges::count(said, '\n'), 1) << said;
}

TEST_F(OnStandIn, NamesTheCauseOfAFailedCopy) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const Memory memory(Kind::kDevice, 2 * kMiB);
  EXPECT_DEATH(plugin.fetch(Buffer::of(memory.data(), 3 * kMiB)), "stay within the allocation");
  EXPECT_DEATH((fail("copy=ECC_UNCORRECTABLE"), plugin.fetch(memory.buffer())), "failed: CUDA_ERROR_ECC_UNCORRECTABLE");
}

}  // namespace
}  // namespace fairlead::test
