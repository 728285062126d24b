// Who may write to a pool, and what becomes of a rail when the pool is not what it should be.

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <fstream>
#include <future>

#include "base/clock.h"
#include "cxl/label.h"
#include "cxl/rail.h"
#include "support/bytes.h"
#include "support/rail_job.h"
#include "support/scratch.h"
#include "topology/far_memory.h"

// A sealed record may change, or its pool be replaced, under a reader; the seal is there to catch that.
extern "C" __attribute__((visibility("default"))) const char* __tsan_default_suppressions() {
  return "race:fairlead::cxl::Sealed<";
}

namespace fairlead::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr std::size_t kPoolBytes = 3 << 20;

/// A file that is gone with its process.
class File {
 public:
  explicit File(std::size_t bytes = kPoolBytes) { resize(bytes); }
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File() { close(descriptor_); }

  std::string path() const { return concat("/proc/self/fd/", descriptor_); }
  void resize(std::size_t bytes) const { ASSERT_EQ(ftruncate(descriptor_, static_cast<off_t>(bytes)), 0); }
  void write(std::size_t offset, const Bytes& bytes) const {
    ASSERT_EQ(pwrite(descriptor_, bytes.data(), bytes.size(), static_cast<off_t>(offset)), std::ssize(bytes));
  }
  Bytes contents() const {
    Bytes bytes(std::filesystem::file_size(path()));
    EXPECT_EQ(pread(descriptor_, bytes.data(), bytes.size(), 0), std::ssize(bytes));
    return bytes;
  }

 private:
  int descriptor_ = memfd_create("pool", 0);
};

/// A rank that is alone on its host.
struct Host {
  Host(const File& file, std::uint64_t key, int rank, int ranks = 2) : Host(file.path(), key, rank, ranks) {}
  Host(const std::string& path, std::uint64_t key, int rank, int ranks = 2) {
    job.key = key;
    job.rank = rank;
    job.ranks = ranks;
    job.node_members = &job.rank;
    job.node_size = 1;
    job.context = events.context = this;
    job.setting = [](void*, const char*) -> const char* { return nullptr; };
    job.warn = [](void* self, const char* text) { static_cast<Host*>(self)->said.emplace_back(text); };
    events.failed = [](void* self, std::int32_t, const char* text) {
      static_cast<Host*>(self)->said.emplace_back(text);
    };
    events.arrived = [](void* self, std::int32_t, const void* data, std::size_t bytes) {
      const auto* first = static_cast<const std::byte*>(data);
      static_cast<Host*>(self)->arrived.emplace_back(first, first + bytes);
    };
    rail = std::make_unique<cxl::Rail>(path, job, events);
  }

  bool connect(const Host& peer) {
    return (connection = rail->connect(peer.job.rank, peer.rail->address())) != nullptr;
  }
  void send(const Bytes& fragment) const {
    void* room = rail->reserve(*connection, fragment.size());
    if (room == nullptr) return;
    std::memcpy(room, fragment.data(), fragment.size());
    rail->commit(*connection, fragment.size());
  }
  std::string await_news() {
    EXPECT_TRUE(eventually([this] { return rail->poll(), !said.empty(); }));
    return said.empty() ? "" : said.front();
  }

  fairlead_job job{};
  fairlead_events events{};
  std::unique_ptr<cxl::Rail> rail;
  cxl::Connection* connection = nullptr;
  std::vector<std::string> said;
  std::vector<Bytes> arrived;
};

void expect_to_talk(Host& from, Host& to) {
  ASSERT_TRUE(from.connect(to));
  const std::vector<Bytes> sent = {noise(8, from.job.key), noise(5000, from.job.key)};
  for (const Bytes& fragment : sent) from.send(fragment);
  ASSERT_TRUE(eventually([&] { return to.rail->poll(), to.arrived.size() >= sent.size(); }));
  EXPECT_TRUE(std::exchange(to.arrived, {}) == sent);
  EXPECT_THAT(to.said, IsEmpty());
}

void run_a_job(const File& file, std::uint64_t key) {
  Host a(file, key, 0), b(file, key, 1);
  expect_to_talk(a, b);
  expect_to_talk(b, a);
}

std::string error_of(const std::function<void()>& act) {
  try {
    act();
    return "";
  } catch (const Error& error) {
    return error.what();
  }
}

/// Why a rank cannot open the pool; empty if it can.
std::string refusal(const auto& file, std::uint64_t key = 99, int ranks = 2) {
  return error_of([&] { const Host host(file, key, 0, ranks); });
}

void expect_untouched(const File& file, const char* because, int ranks = 2) {
  const Bytes before = file.contents();
  EXPECT_THAT(refusal(file, 99, ranks), HasSubstr(because));
  EXPECT_TRUE(same(file.contents(), before));
}

TEST(Pool, WithOtherDataAnywhereIsLeftAlone) {
  for (const std::size_t offset : {std::size_t{0}, std::size_t{1080}, std::size_t{65600}, kPoolBytes - 1}) {
    const File file;
    file.write(offset, {std::byte{1}});
    expect_untouched(file, "holds other data");
  }
}

TEST(Pool, OfAnotherFormatOrSizeIsLeftAlone) {
  const File file;
  expect_untouched(file, "too small", 6);
  run_a_job(file, 1);
  expect_untouched(file, "too small", 6);
  file.resize(2 * kPoolBytes);
  expect_untouched(file, "Zero it", 6);
  file.resize(kPoolBytes / 2);
  expect_untouched(file, "shrunk");
  file.write(offsetof(cxl::Label, format), {std::byte{2}});
  expect_untouched(file, "has format 2");
  expect_untouched(File(0), "too small");
}

TEST(Pool, ThatNobodyMayWriteIsLeftAloneByRootToo) {
  const File file;
  std::filesystem::permissions(file.path(), std::filesystem::perms::owner_read);
  expect_untouched(file, "read-only");
}

TEST(Pool, ThatIsLabelledServesWhateverElseItHolds) {
  const File file;
  run_a_job(file, 1);
  file.write(cxl::kLine, noise(kPoolBytes - cxl::kLine, 1));
  run_a_job(file, 2);
}

TEST(Pool, ThatIsNotSharedSaysSoOnce) {
  const File here, there;
  Host a(here, 1, 0), b(there, 1, 1);
  EXPECT_FALSE(a.connect(b));
  EXPECT_FALSE(a.connect(b));
  EXPECT_THAT(a.said, ElementsAre(HasSubstr("is not shared")));
}

TEST(Pool, AmongSeveralOfOneJobServesItsOwnHostsQuietly) {
  const File here, there;
  Host a(here, 1, 0, 4), b(here, 1, 1, 4), c(there, 1, 2, 4), d(there, 1, 3, 4);
  EXPECT_FALSE(a.connect(c));
  expect_to_talk(b, a);
  expect_to_talk(c, d);
}

TEST(Pool, ThatIsCutShortFailsWithoutASignal) {
  for (const std::size_t bytes : {std::size_t{0}, std::size_t{8192}}) {
    const File file;
    Host a(file, 1, 0), b(file, 1, 1);
    expect_to_talk(a, b);
    a.send(noise(5000, 1));
    file.resize(bytes);
    a.send(noise(5000, 2));
    EXPECT_THAT(a.await_news(), HasSubstr("cut short"));
    EXPECT_THAT(b.await_news(), HasSubstr("cut short"));
    EXPECT_THAT(b.arrived, IsEmpty());
  }
}

TEST(Pool, ThatIsCutShortBeforeItIsReadIsNotTakenForBlank) {
  const File file;
  run_a_job(file, 1);
  const cxl::Pool pool(file.path(), cxl::Pool::Access::kWrite);
  file.resize(0);
  EXPECT_THAT(error_of([&] { cxl::adopt(pool, 2, 2); }), HasSubstr("cut short"));
  EXPECT_THAT(error_of([&] { const cxl::Lease lease(pool, {2, 2}, 0); }), HasSubstr("cut short"));
}

// The signal is the one that Linux sends to each process that has mapped a poisoned page.
TEST(Pool, WithPoisonIsGivenUpAndSaysWhy) {
  if (std::getenv("MESON_EXE_WRAPPER") != nullptr) GTEST_SKIP() << "qemu-user takes this signal for its own fault";
  for (const int code : {BUS_MCEERR_AR, BUS_MCEERR_AO}) {
    const File file;
    const cxl::Pool pool(file.path(), cxl::Pool::Access::kWrite);
    cxl::Lease lease(pool, {1, 2}, 0);
    siginfo_t info{};
    info.si_signo = SIGBUS;
    info.si_code = code;
    info.si_addr = pool.at(kPoolBytes - 1);
    ASSERT_EQ(syscall(SYS_rt_tgsigqueueinfo, getpid(), gettid(), SIGBUS, &info), 0);
    EXPECT_FALSE(lease.holds());
    EXPECT_THAT(lease.why_lost(), HasSubstr("poison"));
    EXPECT_THAT(error_of([&] { cxl::read_label(pool); }), HasSubstr("poison"));
  }
}

// For a guest: it leaves the device without a driver.
TEST(Device, ThatIsTakenAwayFailsWithoutASignal) {
  const char* setting = std::getenv("TEST_DAX_DEVICE_TO_UNBIND");
  if (setting == nullptr) GTEST_SKIP() << "TEST_DAX_DEVICE_TO_UNBIND names no device";
  const std::string device = setting;
  Host a(device, 1, 0), b(device, 1, 1);
  expect_to_talk(a, b);
  std::ofstream("/sys/bus/dax/drivers/device_dax/unbind") << std::filesystem::path(device).filename().string();
  a.send(noise(5000, 2));
  EXPECT_THAT(a.await_news(), HasSubstr("cut short"));
  EXPECT_THAT(b.await_news(), HasSubstr("cut short"));
  EXPECT_THAT(b.arrived, IsEmpty());
  EXPECT_THAT(refusal(device), HasSubstr("is not enabled"));
}

TEST(DaxDriver, IsImpliedOnlyForADeviceOfTheOldClass) {
  const auto driver_under = [](const char* subsystem) {
    const Scratch sysfs;
    const std::filesystem::path size = sysfs.write("dev/char/250:0/size", "16777216");
    std::filesystem::create_symlink(subsystem, size.parent_path() / "subsystem");
    const auto device = topology::dax_device(250, 0, sysfs.path());
    return device ? device->driver : "no device";
  };
  EXPECT_EQ(driver_under("../../class/dax"), "device_dax");
  EXPECT_EQ(driver_under("../../bus/dax"), "");
}

TEST(PoolDeathTest, LeavesTheProgramsOwnBusErrorsAlone) {
  const auto fault = [] {
    const File file;
    const cxl::Pool pool(file.path(), cxl::Pool::Access::kWrite);
    *static_cast<volatile char*>(mmap(nullptr, 1, PROT_WRITE, MAP_SHARED, memfd_create("empty", 0), 0)) = 1;
  };
  EXPECT_EXIT((std::signal(SIGBUS, SIG_DFL), fault()), testing::KilledBySignal(SIGBUS), "");
  EXPECT_EXIT((std::signal(SIGBUS, [](int) { _exit(7); }), fault()), testing::ExitedWithCode(7), "");
}

TEST(Ownership, LastsWithoutPollsUntilTheLastRankLeaves) {
  const File file;
  Host a(file, 1, 0), b(file, 1, 1);
  EXPECT_THAT(refusal(file), HasSubstr("in use by another job"));
  expect_to_talk(a, b);
  a.rail.reset();
  EXPECT_THAT(refusal(file), HasSubstr("in use by another job"));
  b.rail.reset();
  const Clock::time_point start = Clock::now();
  EXPECT_EQ(refusal(file), "");
  EXPECT_LT(since(start), Seconds(2)) << "it has waited for a heartbeat";
}

TEST(Ownership, GoesToOneOfTheJobsThatStartAtOnce) {
  for (int round = 0; round < 5; ++round) {
    const File file;
    std::vector<std::future<std::unique_ptr<Host>>> starts;
    starts.reserve(6);
    for (int index = 0; index < 6; ++index) {
      starts.push_back(std::async(std::launch::async, [&file, index]() -> std::unique_ptr<Host> {
        try {
          return std::make_unique<Host>(file, index / 2, index % 2);
        } catch (const cxl::InUse&) {
          return nullptr;
        }
      }));
    }
    std::vector<std::unique_ptr<Host>> hosts;
    hosts.reserve(starts.size());
    for (auto& start : starts) hosts.push_back(start.get());
    const std::uint64_t winner = cxl::Lease::owner_of({file.path(), cxl::Pool::Access::kRead}).value().epoch;
    EXPECT_TRUE(hosts[2 * winner] || hosts[2 * winner + 1]);
    for (const auto& host : hosts) {  // One that got in before a slower rival must find out.
      if (!host || host->job.key == winner) continue;
      EXPECT_THAT(host->await_news(), HasSubstr("taken the pool over"));
    }
  }
}

TEST(Ownership, OfAStoppedJobIsTakenOverAndItWritesNoMore) {
  const File file;
  const pid_t sleeper = fork();
  if (sleeper == 0) {
    bool knows = false;
    {
      Host a(file, 1, 0), b(file, 1, 1);
      expect_to_talk(a, b);
      a.send(noise(8, 1));
      usleep(20'000);  // Between two beats.
      raise(SIGSTOP);
      a.send(noise(5000, 1));
      knows = a.await_news().find("taken the pool over") != std::string::npos && !a.connect(b);
    }
    _exit(knows ? 0 : 1);
  }
  int status = 0;
  ASSERT_EQ(waitpid(sleeper, &status, WUNTRACED), sleeper);
  run_a_job(file, 2);
  const Bytes before = file.contents();
  kill(sleeper, SIGCONT);
  ASSERT_EQ(waitpid(sleeper, &status, 0), sleeper);
  EXPECT_EQ(status, 0);
  const std::size_t regions = cxl::Layout(2, kPoolBytes).region_offset(0);  // It may have stopped in a beat.
  EXPECT_TRUE(same(std::span<const std::byte>(file.contents()).subspan(regions), std::span(before).subspan(regions)));
}

TEST(Ownership, KeepsAnotherEpochsFragmentsOut) {
  const File file;
  const std::size_t regions = cxl::Layout(2, kPoolBytes).region_offset(0);
  Bytes old;
  {
    Host a(file, 1, 0), b(file, 1, 1);
    ASSERT_TRUE(a.connect(b));
    a.send(noise(8, 1));
    old = file.contents();
  }
  Host a(file, 2, 0), b(file, 2, 1);
  file.write(regions, {old.begin() + static_cast<std::ptrdiff_t>(regions), old.end()});
  for (int poll = 0; poll < 1000; ++poll) b.rail->poll();
  EXPECT_THAT(b.arrived, IsEmpty());
  expect_to_talk(a, b);
}

}  // namespace
}  // namespace fairlead::test
