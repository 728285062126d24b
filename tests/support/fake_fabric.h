#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <utility>

#include "fairlead/transport.h"
#include "support/bytes.h"
#include "support/dice.h"

namespace fairlead::test {

struct FabricOptions {
  unsigned devices = 2;  ///< 1 or 2.
  bool reads = true;
  unsigned max_delay = 6;   ///< Polls before a fragment arrives or a read is made. Reads end in any order.
  std::size_t window = 16;  ///< Fragments on their way over one connection.
  unsigned full_percent = 10;
  unsigned failed_read_percent = 0;
  unsigned failed_expose_percent = 0;
  std::size_t key_bytes = 300;  ///< At least 8.
  bool disconnects = false;     ///< With this, the engine guards its rails.
  bool only_reads_on_device_1 = false;
  std::array<std::size_t, 2> bytes_per_poll = {0, 0};  ///< Of a port's reads and arrivals; 0 is no limit.
  std::function<bool(int rank, int peer, unsigned device)> reaches = [](int, int, unsigned) { return true; };
  /// A device that has one is an adapter with GPUDirect: it reads the GPU's memory.
  std::array<std::string, 2> sysfs_devices{};
  bool refuses_gpu_exposures = false;
  bool refuses_gpu_landings = false;
};

/// What becomes of a device's traffic while its cable is out.
struct Fault {
  enum Kind : std::uint8_t {
    kDrops,   ///< It vanishes, and nobody is told.
    kHolds,   ///< It waits, and comes once the cable is back, even if its connection has ended.
    kErrors,  ///< It vanishes, and both ends are told.
  };
  unsigned device = 0;
  Kind kind = kDrops;
  int only_from = -1;  ///< A rank, if only one direction fails.
};

/// A transport within one process, whose rails have addresses and behave as badly as the interface allows. Device N
/// reaches only device N, and only device 1 reads the GPU's memory. Each rank may have its own thread. What the
/// interface forbids ends the job.
class FakeFabric {
 public:
  static constexpr std::array<std::size_t, 2> kMaxFragment = {(8 << 10) + 64, FAIRLEAD_MIN_FRAGMENT};

  explicit FakeFabric(FabricOptions options = {}, std::uint64_t seed = 1);
  FakeFabric(const FakeFabric&) = delete;
  FakeFabric& operator=(const FakeFabric&) = delete;
  ~FakeFabric();

  const fairlead_transport* table() const { return &table_; }
  /// A rail finds its fabric by this key of its job.
  std::uint64_t job_key() const { return job_key_; }

  /// While a device is held, its polls report nothing.
  void hold(unsigned device, bool held = true);
  /// Has any bytes arrive as if `from` had sent them.
  void inject(int from, int to, unsigned device, Bytes fragment);
  /// Has the rail report that it lost `peer`.
  void cut(int rank, unsigned device, int peer);

  /// The fault strikes after `steps` more.
  void unplug(const Fault& fault, std::size_t steps = 0);
  void plug_in(unsigned device);

  /// Over all ranks.
  struct Usage {
    std::size_t connections = 0;  ///< Made so far.
    std::size_t exposures = 0;    ///< Not yet withdrawn.
    std::size_t reads = 0;        ///< Started so far.
    std::size_t steps = 0;        ///< Fragments sent and delivered, and reads started and ended.
  };
  Usage usage() const;

 private:
  class Port;
  struct Exposure {
    const Port* owner;
    const std::byte* data;
    std::size_t bytes;
    Bytes key;
  };

  void count_step();
  void strike();
  const Fault* fault_of(unsigned device, int from) const;

  FabricOptions options_;
  fairlead_transport table_;
  std::uint64_t job_key_;

  mutable std::mutex mutex_;
  Dice dice_;
  std::map<std::pair<int, unsigned>, Port*> ports_;  ///< By rank and device.
  std::map<std::uint64_t, Exposure> exposures_;      ///< By serial, with which the key starts.
  std::uint64_t serials_ = 0;
  std::array<bool, 2> held_{};
  std::array<std::optional<Fault>, 2> faults_;
  std::optional<std::pair<Fault, std::size_t>> coming_;  ///< With the step that it strikes at.
  Usage usage_;
};

}  // namespace fairlead::test
