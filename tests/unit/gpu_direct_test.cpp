// Which adapter reads a rank's GPU, what takes its place, and what the GPU's own link costs.

#include <gtest/gtest.h>

#include <map>

#include "support/cheapest.h"
#include "support/cluster.h"
#include "support/messages.h"
#include "support/scratch.h"

namespace fairlead::test {
namespace {

constexpr std::size_t kLarge = 2 << 20;
constexpr auto kGpu = FAIRLEAD_MEMORY_GPU;

// Under the first root port there is a switch, with a second one on its last port.
const std::string kRootPort = "pci0000:00/0000:00:01.0";
const std::string kSwitch = kRootPort + "/0000:01:00.0";
const std::string kInnerSwitch = kSwitch + "/0000:02:0c.0/0000:05:00.0";
const std::string kTheGpu = kInnerSwitch + "/0000:06:00.0/0000:07:00.0";
const std::string kBesideIt = kInnerSwitch + "/0000:06:04.0/0000:08:00.0";
const std::string kAlsoBesideIt = kInnerSwitch + "/0000:06:08.0/0000:09:00.0";
const std::string kOneSwitchUp = kSwitch + "/0000:02:00.0/0000:03:00.0";
const std::string kPastTheCpu = "pci0000:00/0000:00:02.0/0000:10:00.0";
const std::string kOnTheOtherSocket = "pci0000:80/0000:80:01.0/0000:81:00.0";

/// Every rank has the same GPU and two adapters, "near" and "far" by their latency, which each read 10 GB/s.
class GpuDirect : public testing::Test {
 protected:
  using Totals = std::map<std::string, std::uint64_t>;

  GpuDirect() {
    options.fabric.disconnects = true;
    options.selector = &selector;
    options.staging.transport = "bus";
    options.time_per_step = Seconds(64e-6);
    place_gpu(kTheGpu, "8.0 GT/s PCIe", "8");  // 6 GB/s, which one adapter fills.
  }

  std::string place(const std::string& device) const {
    sysfs.write(device + "/numa_node", device == kOnTheOtherSocket ? "1\n" : "0\n");
    return sysfs.path() + "/" + device;
  }

  void set_link(const std::string& device, const std::string& speed, const std::string& lanes) const {
    sysfs.write(device + "/max_link_speed", speed + "\n");
    sysfs.write(device + "/current_link_width", lanes + "\n");
  }

  void place_gpu(const std::string& device, const std::string& speed, const std::string& lanes) {
    set_link(device, speed, lanes);
    options.memory.sysfs_device = place(device);
  }

  /// The GPUs appear only once the ranks have met.
  void begin(const std::string& near, const std::string& far) {
    options.fabric.sysfs_devices = {place(near), place(far)};
    job = std::make_unique<Cluster>(options);
    ASSERT_TRUE(job->connect_all());
  }

  /// Sends to the last rank. Returns the bytes by transport and device.
  Totals deliver(const Shape& from = {kLarge, kGpu}, int rank = 0) {
    const int last = job->ranks() - 1;
    Totals totals = sent_by(rank);
    Outgoing send((*job)[rank], {0, rank, 0}, from, 1);
    Incoming receive((*job)[last], {0, rank, 0}, {from.bytes, kGpu}, 2);
    (*job)[rank].start(send, last);
    (*job)[last].start(receive);
    EXPECT_TRUE(job->run_until([&] { return send.done && receive.done; }) && receive.got(send));
    for (const auto& [route, bytes] : sent_by(rank)) totals[route] = bytes - totals[route];
    std::erase_if(totals, [](const auto& entry) { return entry.second == 0; });
    return totals;
  }

  Totals sent_by(int rank) {
    Totals totals;
    for (const Traffic& one : (*job)[rank].traffic()) totals[one.transport + " " + one.device] += one.bytes;
    return totals;
  }

  static std::uint64_t staged(Totals totals) { return totals["bus+fake near"] + totals["bus+fake far"]; }
  std::size_t peak_staging_bytes() { return job->memory().usage().peak_staging_bytes; }

  /// What staging adds to a small message, as the GB/s of its copy.
  double leg_speed() {
    constexpr std::size_t kBytes = 64 << 10;
    constexpr Seconds kLatency{5e-6};
    begin(kPastTheCpu, kPastTheCpu);
    const auto seconds = [&](fairlead_memory_kind kind) {
      const Outgoing send((*job)[0], {}, {kBytes, kind}, 1);
      return (*job)[0].candidates(1, send.buffer).front().cost.at(kBytes);
    };
    return kBytes / (seconds(kGpu) - seconds(FAIRLEAD_MEMORY_HOST) - kLatency).count() / 1e9;
  }

  Scratch sysfs;
  Cheapest selector;
  ClusterOptions options{.node_of = {0, 1}};
  std::unique_ptr<Cluster> job;
};

TEST_F(GpuDirect, TakesTheAdapterWithTheFewestSwitchesInBetween) {
  begin(kOneSwitchUp, kBesideIt);
  EXPECT_EQ(deliver(), (Totals{{"fake far", kLarge}}));
  EXPECT_EQ(peak_staging_bytes(), 0U);
  begin(kBesideIt, kOneSwitchUp);
  EXPECT_EQ(deliver(), (Totals{{"fake near", kLarge}}));
}

TEST_F(GpuDirect, RanksUnderOneSwitchEachTakeTheirOwnAdapter) {
  options.node_of = {0, 0, 2};
  begin(kBesideIt, kAlsoBesideIt);
  EXPECT_EQ(deliver({kLarge, kGpu}, 0), (Totals{{"fake near", kLarge}}));
  EXPECT_EQ(deliver({kLarge, kGpu}, 1), (Totals{{"fake far", kLarge}}));
}

TEST_F(GpuDirect, StripesOverTwoAdaptersWhereTheGpusLinkHasRoomForBoth) {
  place_gpu(kTheGpu, "16.0 GT/s PCIe", "16");
  begin(kBesideIt, kOneSwitchUp);
  Totals totals = deliver();
  EXPECT_TRUE(totals["fake near"] != 0 && totals["fake far"] != 0);
  EXPECT_EQ(totals["fake near"] + totals["fake far"], kLarge);
  EXPECT_EQ(peak_staging_bytes(), 0U);
}

TEST_F(GpuDirect, TakesTheNextAdapterWhileTheNearestIsDown) {
  begin(kOneSwitchUp, kBesideIt);
  job->fabric().unplug({1, Fault::kErrors});
  job->step(100);
  EXPECT_EQ(deliver(), (Totals{{"fake near", kLarge}}));
}

TEST_F(GpuDirect, StagesWhereACpuLiesBetweenTheGpuAndEveryAdapter) {
  begin(kPastTheCpu, kOnTheOtherSocket);
  EXPECT_EQ(staged(deliver()), kLarge);
  EXPECT_EQ(job->fabric().usage().reads, 0U);
}

TEST_F(GpuDirect, AFarAdapterReadsIntoHostMemory) {
  options.fabric.devices = 1;
  begin(kOnTheOtherSocket, kBesideIt);
  EXPECT_EQ(deliver({kLarge}), (Totals{{"fake near", kLarge}}));
  EXPECT_NE(job->fabric().usage().reads, 0U);
  EXPECT_NE(peak_staging_bytes(), 0U);
}

TEST_F(GpuDirect, GraceHopperTakesTheAdapterOfItsOwnCpu) {
  options.memory.is_on_cpu_link = true;
  begin(kOnTheOtherSocket, kPastTheCpu);
  EXPECT_EQ(deliver(), (Totals{{"fake far", kLarge}}));
}

TEST_F(GpuDirect, AVirtualMachineGoesByNumaNodes) {
  place_gpu("pci0001:00/0001:00:00.0", "Unknown", "0");
  begin(kOnTheOtherSocket, "pci0002:00/0002:00:00.0");
  EXPECT_EQ(deliver(), (Totals{{"fake far", kLarge}}));
}

TEST_F(GpuDirect, StagesWhatTheSendersAdapterCannotRegister) {
  options.fabric.refuses_gpu_exposures = true;
  begin(kOneSwitchUp, kBesideIt);
  EXPECT_EQ(deliver(), (Totals{{"bus+fake far", kLarge}}));
}

TEST_F(GpuDirect, ReadsIntoHostMemoryWhatTheReceiversAdapterCannotRegister) {
  options.fabric.refuses_gpu_landings = true;
  begin(kOneSwitchUp, kBesideIt);
  EXPECT_EQ(deliver(), (Totals{{"fake far", kLarge}}));
  EXPECT_NE(peak_staging_bytes(), 0U);
}

TEST_F(GpuDirect, WithoutStagingAFirstSmallMessageWaitsForAnAdapter) {
  options.staging.allowed = false;
  options.fabric.sysfs_devices = {place(kPastTheCpu), place(kBesideIt)};
  for (options.seed = 1; options.seed <= 8; ++options.seed) {
    job = std::make_unique<Cluster>(options);
    EXPECT_EQ(deliver({8, kGpu}), (Totals{{"fake far", 8}}));
  }
}

TEST_F(GpuDirect, ACopyIsPricedAtTheSlowestLinkToTheCpu) {
  place_gpu(kTheGpu, "32.0 GT/s PCIe", "16");
  EXPECT_NEAR(leg_speed(), 48, 0.1);
  set_link(kRootPort, "16.0 GT/s PCIe", "8");
  EXPECT_NEAR(leg_speed(), 12, 0.1);
  options.memory.is_on_cpu_link = true;
  EXPECT_NEAR(leg_speed(), 450, 1);
}

TEST_F(GpuDirect, WhereSysfsTellsNothingThePluginsPriceHolds) {
  place_gpu(kTheGpu, "Unknown", "255");
  EXPECT_NEAR(leg_speed(), 20, 0.1);
  options.memory.sysfs_device = sysfs.path() + "/absent";
  EXPECT_NEAR(leg_speed(), 20, 0.1);
}

}  // namespace
}  // namespace fairlead::test
