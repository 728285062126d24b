// How verbs registers the stand-in's GPU memory, with a mock in place of libibverbs.
#include <fcntl.h>
#include <unistd.h>

#include <map>

#include "gpu/fixture.h"
#include "support/cluster.h"
#include "verbs/registry.h"

namespace fairlead::test {
namespace {

struct MockAdapter {
  struct Pinned {
    std::unique_ptr<ibv_mr> region;
    int dma_buf;  ///< Or -1, for peer memory.
    off_t position;
  };

  ibv_mr* pin(std::uint64_t address, std::size_t bytes, int dma_buf, off_t position) {
    std::size_t pinned_bytes = bytes;
    for (const auto& [region, one] : regions) pinned_bytes += region->length;
    if (pinned_bytes > window_bytes) return refuse(ENOMEM);
    ++registrations;
    auto region = std::make_unique<ibv_mr>();
    region->addr = reinterpret_cast<void*>(address);
    region->length = bytes;
    ibv_mr* handle = region.get();
    regions[handle] = {std::move(region), dup(dma_buf), position};
    return handle;
  }

  static ibv_mr* refuse(int error) {
    errno = error;
    return nullptr;
  }

  /// What a peer would get through that region's dma-buf. Empty if it would be refused.
  Bytes read(ibv_mr* region, const std::byte* from, std::size_t bytes) const {
    const Pinned& pinned = regions.at(region);
    const std::ptrdiff_t offset = from - static_cast<std::byte*>(region->addr);
    if (offset < 0 || offset + bytes > region->length) return {};
    Bytes found(bytes);
    return pread(pinned.dma_buf, found.data(), bytes, pinned.position + offset) < 0 ? Bytes() : found;
  }

  bool takes_dma_bufs = true;
  bool has_peer_memory = false;
  std::size_t window_bytes = SIZE_MAX;
  std::map<ibv_mr*, Pinned> regions;
  int registrations = 0;
  int last_descriptor = -1;
} adapter;

}  // namespace
}  // namespace fairlead::test

using fairlead::test::adapter;

ibv_mr* ibv_reg_dmabuf_mr(ibv_pd*, std::uint64_t offset, std::size_t length, std::uint64_t iova, int fd, int) {
  if (!adapter.takes_dma_bufs) return adapter.refuse(EOPNOTSUPP);
  const off_t start = lseek(adapter.last_descriptor = fd, 0, SEEK_CUR);
  if (start < 0) return adapter.refuse(EBADF);
  if ((iova - offset) % sysconf(_SC_PAGESIZE) != 0) return adapter.refuse(EINVAL);
  return adapter.pin(iova, length, fd, start + static_cast<off_t>(offset));
}

ibv_mr*(ibv_reg_mr)(ibv_pd*, void* addr, std::size_t length, int) {
  if (fairlead::cuda::Pointer::at(addr).is_on_gpu() && !adapter.has_peer_memory) return adapter.refuse(EFAULT);
  return adapter.pin(reinterpret_cast<std::uintptr_t>(addr), length, -1, 0);
}

ibv_mr* ibv_reg_mr_iova2(ibv_pd* pd, void* addr, std::size_t length, std::uint64_t, unsigned access) {
  return (ibv_reg_mr)(pd, addr, length, static_cast<int>(access));
}

int ibv_dereg_mr(ibv_mr* mr) {
  close(adapter.regions.at(mr).dma_buf);
  adapter.regions.erase(mr);
  return 0;
}

ibv_fork_status ibv_is_fork_initialized() { return IBV_FORK_DISABLED; }

namespace fairlead::test {
namespace {

using Lease = verbs::Registry::Lease;

constexpr std::size_t kBytes = 300'000;

/// A transport with no use but to show the job that an engine gives its rails.
const fairlead_job* seen_job = nullptr;
fairlead_transport job_watcher() {
  fairlead_transport table{};
  table.size = sizeof table;
  table.devices = [](fairlead_reason*) { return 1U; };
  table.open = [](const fairlead_job* job, std::uint32_t, const fairlead_events*, fairlead_rail_info* info,
                  fairlead_reason*) {
    seen_job = job;
    info->max_fragment = FAIRLEAD_MIN_FRAGMENT;
    return reinterpret_cast<fairlead_rail*>(info);
  };
  table.close = [](fairlead_rail*) {};
  table.reserve = [](fairlead_connection*, std::size_t) -> void* { return nullptr; };
  return table;
}

class Registration : public OnStandIn {
 protected:
  Registration() { adapter = {}; }

  void begin(std::size_t job_size = sizeof(fairlead_job)) {
    job_ = *seen_job;
    job_.size = job_size;
    pins.emplace(domain_, job_, adapter.has_peer_memory);
    registry.emplace(domain_, SIZE_MAX, *pins);
  }

  Lease lease(const Memory& memory, std::size_t offset = 0, std::size_t bytes = kBytes,
              int access = IBV_ACCESS_REMOTE_READ) {
    return registry->lease(memory.data() + offset, bytes, FAIRLEAD_MEMORY_GPU, access);
  }

  bool shows_a_peer(const Memory& memory, std::size_t offset, std::size_t bytes) {
    const Lease held = lease(memory, offset, bytes);
    const Bytes contents = memory.read();
    return held && same(adapter.read(held->region.get(), memory.data() + offset, bytes),
                        std::span(contents).subspan(offset, bytes));
  }

  static bool is_by_peer_memory(const Lease& held) {
    return held && adapter.regions.at(held->region.get()).dma_buf < 0;
  }

 private:
  const fairlead_transport watcher_ = job_watcher();
  const Cluster cluster_{{.ranks = 1, .more_transports = {{"watcher", &watcher_, {}}}, .memory_plugin = cuda_memory()}};
  fairlead_job job_{};
  ibv_pd domain_{};

 protected:
  std::optional<verbs::GpuPins> pins;
  std::optional<verbs::Registry> registry;
};

TEST_F(Registration, ADmaBufShowsTheRightBytesFromAnyOffsetAndItsDescriptorIsClosed) {
  adapter.has_peer_memory = true;
  begin();
  for (const Kind kind : {Kind::kDevice, Kind::kCreated}) {
    const Memory memory(kind, noise(kBytes, 1));
    for (const std::size_t offset : {70'001, 4096, 1, 0}) {
      EXPECT_TRUE(shows_a_peer(memory, offset, 5000)) << offset;
      EXPECT_TRUE(shows_a_peer(memory, offset, kBytes - offset)) << offset;
    }
    const Lease held = lease(memory);
    EXPECT_EQ(fcntl(adapter.last_descriptor, F_GETFD), -1);
  }
}

TEST_F(Registration, PeerMemoryServesWhereTheAdapterOrTheGpuHasNoDmaBuf) {
  const Memory memory(Kind::kDevice, kBytes);
  adapter.has_peer_memory = true;
  adapter.takes_dma_bufs = false;
  begin();
  const long long exports = counter("cuMemGetHandleForAddressRange");
  EXPECT_TRUE(is_by_peer_memory(lease(memory)));
  EXPECT_EQ(counter("cuMemGetHandleForAddressRange"), exports);

  adapter.takes_dma_bufs = true;
  begin();
  fail("cuMemGetHandleForAddressRange=NOT_SUPPORTED@1-");
  EXPECT_TRUE(is_by_peer_memory(lease(memory)));
}

TEST_F(Registration, IsRefusedWhereNeitherWayWorks) {
  begin();
  EXPECT_TRUE(pins->has_a_way());
  EXPECT_FALSE(lease(Memory(Kind::kManaged, kBytes)));
  EXPECT_FALSE(lease(Memory(Kind::kPool, kBytes)));
  begin(offsetof(fairlead_job, find_allocation));
  EXPECT_FALSE(pins->has_a_way());
  adapter.takes_dma_bufs = false;
  begin();
  EXPECT_FALSE(pins->has_a_way());
  EXPECT_FALSE(lease(Memory(Kind::kDevice, kBytes)));
  EXPECT_TRUE(adapter.regions.empty());
}

TEST_F(Registration, IsKeptForAnAllocationThatCannotChangeItsPages) {
  begin();
  const Memory plain(Kind::kDevice, kBytes);
  EXPECT_TRUE(lease(plain, 100, 5000) && lease(plain) && lease(plain, 0, 8, IBV_ACCESS_LOCAL_WRITE));
  EXPECT_EQ(adapter.registrations, 1);
  EXPECT_TRUE(lease(plain, 0, 8, IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE));
  EXPECT_EQ(adapter.registrations, 2);

  registry->flush();
  const Memory mapped(Kind::kCreated, kBytes);
  EXPECT_TRUE(lease(mapped));
  EXPECT_TRUE(adapter.regions.empty());
}

TEST_F(Registration, NeverServesTheNextAllocationAtItsAddressAndEndsWithItsOwn) {
  begin();
  const void* address = Memory(Kind::kDevice, kBytes).data();
  for (std::uint64_t round = 0; round < 10; ++round) {
    const Memory memory(Kind::kDevice, noise(kBytes, round));
    ASSERT_EQ(memory.data(), address);
    EXPECT_TRUE(shows_a_peer(memory, 0, kBytes));
  }
  const Memory alive(Kind::kDevice, kBytes);
  EXPECT_TRUE(lease(alive));
  registry->tidy();
  EXPECT_EQ(adapter.regions.size(), 1U);
}

TEST_F(Registration, MakesDoWithASmallWindowOnTheGpu) {
  adapter.window_bytes = kBytes;
  begin();
  const Memory first(Kind::kDevice, noise(kBytes, 1));
  const Memory second(Kind::kDevice, noise(kBytes, 2));
  const Memory too_large(Kind::kDevice, noise(2 * kBytes, 3));
  EXPECT_TRUE(shows_a_peer(first, 0, kBytes));
  EXPECT_TRUE(shows_a_peer(second, 0, kBytes));
  EXPECT_TRUE(shows_a_peer(too_large, 9, kBytes));
  EXPECT_FALSE(lease(too_large, 0, 2 * kBytes));
}

}  // namespace
}  // namespace fairlead::test
