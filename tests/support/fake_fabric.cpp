#include "support/fake_fabric.h"

#include <unistd.h>

#include <cstring>
#include <deque>
#include <list>
#include <string>
#include <vector>

#include "base/error.h"
#include "support/fake_memory.h"

namespace fairlead::test {
namespace {

// Changed only while no rank's thread runs.
std::map<std::uint64_t, FakeFabric*> fabrics;
std::uint32_t fabrics_made = 0;

void require(bool rule_is_kept, const char* rule) {
  if (!rule_is_kept) fatal(concat("fake fabric: ", rule));
}

}  // namespace

/// A rail.
class FakeFabric::Port {
 public:
  Port(FakeFabric& fabric, int rank, unsigned device, const fairlead_events& events)
      : fabric_(fabric), rank_(rank), device_(device), events_(events), address_(address_of(rank)) {
    const std::scoped_lock lock(fabric_.mutex_);
    fabric_.ports_[{rank, device}] = this;
  }

  ~Port() {
    const std::scoped_lock lock(fabric_.mutex_);
    fabric_.ports_.erase({rank_, device_});
    std::erase_if(fabric_.exposures_, [this](const auto& entry) { return entry.second.owner == this; });
  }

  static fairlead_transport table(const FabricOptions& options);

  void take(int peer, Bytes fragment) { inboxes_[peer].push_back({std::move(fragment), due()}); }
  void lose(int peer) { lost_.push_back(peer); }

  void suffer(const Fault& fault) {
    if (fault.kind == Fault::kHolds) return;
    for (auto& [peer, inbox] : inboxes_) {
      if (fabric_.fault_of(device_, peer) != nullptr) inbox.clear();
    }
    for (auto& [peer, link] : links_) {
      if (fault.kind == Fault::kErrors && fault_between(peer) != nullptr) lose(peer);
    }
    for (Read& read : reads_) {
      if (const Fault* its = fault_between(read.peer); its != nullptr && !read.is_aborted) spoil(read, *its);
    }
  }

 private:
  struct Link {
    Port& port;
    int peer;
    std::uint64_t ready;
  };
  struct Fragment {
    Bytes bytes;
    std::uint64_t due;
  };
  struct Read {
    int peer;
    Bytes key;
    std::size_t offset;
    void* into;
    std::size_t bytes;
    void* token;
    std::uint64_t due;
    bool is_aborted = false;
  };
  using Reports = std::vector<std::function<void()>>;

  static Port& of(fairlead_rail* rail) { return *reinterpret_cast<Port*>(rail); }
  static Link& of(fairlead_connection* connection) { return *reinterpret_cast<Link*>(connection); }

  std::string address_of(int rank) const { return concat(rank, '/', device_); }
  std::uint64_t due() { return polls_ + fabric_.dice_.up_to(fabric_.options_.max_delay); }
  const std::string& sysfs_device() const { return fabric_.options_.sysfs_devices.at(device_); }
  std::uint32_t readable_kinds() const {
    return device_ == 1 || !sysfs_device().empty() ? 0b111 : 0b111 & ~(1U << FAIRLEAD_MEMORY_GPU);
  }

  bool only_reads() const { return device_ == 1 && fabric_.options_.only_reads_on_device_1; }

  const Fault* fault_between(int peer) const {
    const Fault* outward = fabric_.fault_of(device_, rank_);
    return outward != nullptr ? outward : fabric_.fault_of(device_, peer);
  }

  static void spoil(Read& read, const Fault& fault) {
    if (fault.kind == Fault::kDrops) read.due = UINT64_MAX;
    read.is_aborted = fault.kind == Fault::kErrors;
  }

  /// Whether the device's speed lets so many bytes in now.
  bool admits(std::size_t bytes) {
    if (fabric_.options_.bytes_per_poll.at(device_) == 0) return true;
    is_waiting_ = allowance_ < bytes;
    if (!is_waiting_) allowance_ -= bytes;
    return !is_waiting_;
  }

  std::unique_lock<std::mutex> enter() {
    require(reserved_.empty(), "only commit may follow reserve");
    return std::unique_lock(fabric_.mutex_);
  }

  void check_kind(const void* data, fairlead_memory_kind kind) const {
    require((readable_kinds() >> kind & 1) != 0, "this rail cannot read that kind of memory");
    require(Allocation::kind_at(data) == kind, "the memory is not of the stated kind");
  }

  Port* port_of(int peer) const {
    const auto found = fabric_.ports_.find({peer, device_});
    return found == fabric_.ports_.end() ? nullptr : found->second;
  }

  void describe(fairlead_rail_info& info) const {
    info.device = device_ == 0 ? "near" : "far";
    info.address = address_.data();
    info.address_bytes = address_.size();
    info.max_fragment = only_reads() ? 0 : kMaxFragment.at(device_);
    info.rides_ip = 1;
    info.sysfs_device = sysfs_device().empty() ? nullptr : sysfs_device().c_str();
    info.readable_kinds = fabric_.options_.reads ? readable_kinds() : 0;
    info.latency_seconds = info.read_latency_seconds = 1e-6 * (device_ + 1);
    info.bytes_per_second = 5e9;
    info.read_bytes_per_second = 10e9;
  }

  fairlead_connection* connect(int peer, std::string_view address) {
    const auto lock = enter();
    require(peer != rank_ && !links_.contains(peer), "a rail connects once to each other rank");
    if (address != address_of(peer) || !fabric_.options_.reaches(rank_, peer, device_)) return nullptr;
    ++fabric_.usage_.connections;
    if (const Fault* fault = fault_between(peer); fault != nullptr && fault->kind == Fault::kErrors) lose(peer);
    const Link link{*this, peer, fabric_.options_.disconnects ? due() : 0};
    return reinterpret_cast<fairlead_connection*>(&links_.emplace(peer, link).first->second);
  }

  void disconnect(int peer) {
    const auto lock = enter();
    require(!polling_, "a handler may not disconnect");
    links_.erase(peer);
    std::erase(lost_, peer);
    for (Read& read : reads_) {
      if (read.peer != peer) continue;
      read.is_aborted = true;
      read.due = due();
    }
  }

  void* reserve(int peer, std::size_t bytes) {
    const auto lock = enter();
    require(bytes >= 1 && bytes <= kMaxFragment.at(device_), "a fragment has 1 to max_fragment bytes");
    require(!only_reads(), "this rail only reads");
    if (polls_ < links_.at(peer).ready) return nullptr;
    Port* target = port_of(peer);
    if (target == nullptr || target->inboxes_[rank_].size() >= fabric_.options_.window) return nullptr;
    if (fabric_.dice_.percent(fabric_.options_.full_percent)) return nullptr;
    reserved_.resize(bytes);
    return reserved_.data();
  }

  void commit(int peer, std::size_t bytes) {
    const std::scoped_lock lock(fabric_.mutex_);
    require(bytes == reserved_.size(), "commit sends exactly what was reserved");
    Bytes fragment = std::exchange(reserved_, {});
    const Fault* fault = fabric_.fault_of(device_, rank_);
    Port* target = port_of(peer);
    if (target != nullptr && (fault == nullptr || fault->kind == Fault::kHolds))
      target->take(rank_, std::move(fragment));
    fabric_.count_step();
  }

  int expose(const void* data, std::size_t bytes, fairlead_memory_kind kind, fairlead_exposure& exposure) {
    const auto lock = enter();
    check_kind(data, kind);
    if (kind == FAIRLEAD_MEMORY_GPU && fabric_.options_.refuses_gpu_exposures) return 0;
    if (fabric_.dice_.percent(fabric_.options_.failed_expose_percent)) return 0;
    const std::uint64_t serial = ++fabric_.serials_;
    Exposure& entry = fabric_.exposures_[serial];
    entry = {this, static_cast<const std::byte*>(data), bytes, noise(fabric_.options_.key_bytes, serial)};
    std::memcpy(entry.key.data(), &serial, sizeof serial);
    exposure = {reinterpret_cast<void*>(serial), entry.key.data(), entry.key.size()};
    return 1;
  }

  void withdraw(void* handle) {
    const auto lock = enter();
    require(fabric_.exposures_.erase(reinterpret_cast<std::uint64_t>(handle)) == 1, "an exposure is withdrawn once");
  }

  void start(Read read, fairlead_memory_kind kind) {
    const auto lock = enter();
    require(read.bytes != 0, "a read has at least 1 byte");
    check_kind(read.into, kind);
    ++fabric_.usage_.reads;
    read.due = due();
    if (const Fault* fault = fault_between(read.peer)) spoil(read, *fault);
    reads_.push_back(std::move(read));
    fabric_.count_step();
  }

  /// Returns the error, if any.
  const char* perform(const Read& read) {
    std::uint64_t serial = 0;
    if (read.key.size() >= sizeof serial) std::memcpy(&serial, read.key.data(), sizeof serial);
    const auto found = fabric_.exposures_.find(serial);
    if (read.is_aborted) {
      Allocation::copy(read.into, noise(read.bytes / 2, serial).data(), read.bytes / 2);
      return "the connection ended";
    }
    if (found == fabric_.exposures_.end()) return "no such exposure";
    if (fabric_.options_.refuses_gpu_landings && Allocation::kind_at(read.into) == FAIRLEAD_MEMORY_GPU) {
      return "cannot pin the buffer";
    }
    const Exposure& exposure = found->second;
    if (exposure.owner != port_of(read.peer) || !same(exposure.key, read.key)) return "wrong key";
    if (read.offset > exposure.bytes || read.bytes > exposure.bytes - read.offset) return "out of bounds";
    if (fabric_.dice_.percent(fabric_.options_.failed_read_percent)) {
      Allocation::copy(read.into, noise(read.bytes / 2, serial).data(), read.bytes / 2);
      return "refused halfway";
    }
    Allocation::copy(read.into, exposure.data + read.offset, read.bytes);
    return nullptr;
  }

  Reports advance() {
    const auto lock = enter();
    Reports reports;
    if (fabric_.held_.at(device_)) return reports;
    allowance_ = (std::exchange(is_waiting_, false) ? allowance_ : 0) + fabric_.options_.bytes_per_poll.at(device_);
    for (auto& [peer, inbox] : inboxes_) {
      if (fabric_.fault_of(device_, peer) != nullptr) continue;
      for (; !inbox.empty() && inbox.front().due <= polls_ && admits(inbox.front().bytes.size()); inbox.pop_front()) {
        reports.emplace_back([this, from = peer, bytes = std::move(inbox.front().bytes)] {
          events_.arrived(events_.context, from, bytes.data(), bytes.size());
        });
      }
    }
    reads_.remove_if([&](const Read& read) {
      if (read.due > polls_) return false;
      if (!read.is_aborted && (fault_between(read.peer) != nullptr || is_waiting_ || !admits(read.bytes))) return false;
      reports.emplace_back(
          [this, token = read.token, error = perform(read)] { events_.read_done(events_.context, token, error); });
      return true;
    });
    for (std::size_t steps = reports.size(); steps != 0; --steps) fabric_.count_step();
    for (const int peer : std::exchange(lost_, {})) {
      reports.emplace_back([this, peer] { events_.failed(events_.context, peer, "the cable was cut"); });
    }
    ++polls_;
    return reports;
  }

  int poll() {
    require(!std::exchange(polling_, true), "a handler may not poll");
    const Reports reports = advance();
    for (const auto& report : reports) report();
    polling_ = false;
    return static_cast<int>(reports.size());
  }

  FakeFabric& fabric_;
  int rank_;
  unsigned device_;
  const fairlead_events& events_;
  std::string address_;
  std::map<int, Link> links_;
  Bytes reserved_;
  bool polling_ = false;
  std::uint64_t polls_ = 0;
  std::map<int, std::deque<Fragment>> inboxes_;
  std::list<Read> reads_;
  std::vector<int> lost_;
  std::size_t allowance_ = 0;
  bool is_waiting_ = false;
};

fairlead_transport FakeFabric::Port::table(const FabricOptions& options) {
  fairlead_transport table{};
  table.size = sizeof table;
  table.devices = options.devices == 1 ? +[](fairlead_reason*) { return 1U; } : +[](fairlead_reason*) { return 2U; };
  table.open = [](const fairlead_job* job, std::uint32_t device, const fairlead_events* events,
                  fairlead_rail_info* info, fairlead_reason*) {
    auto* port = new Port(*fabrics.at(job->key), job->rank, device, *events);
    port->describe(*info);
    return reinterpret_cast<fairlead_rail*>(port);
  };
  table.close = [](fairlead_rail* rail) { delete &of(rail); };
  table.connect = [](fairlead_rail* rail, std::int32_t peer, const void* address, std::size_t bytes) {
    return of(rail).connect(peer, {static_cast<const char*>(address), bytes});
  };
  table.reserve = [](fairlead_connection* to, std::size_t bytes) { return of(to).port.reserve(of(to).peer, bytes); };
  table.commit = [](fairlead_connection* to, std::size_t bytes) { of(to).port.commit(of(to).peer, bytes); };
  table.poll = [](fairlead_rail* rail) { return of(rail).poll(); };
  table.device_name = [](std::uint32_t device) { return device == 0 ? "near" : "far"; };
  if (options.disconnects) table.disconnect = [](fairlead_connection* to) { of(to).port.disconnect(of(to).peer); };
  if (!options.reads) return table;

  table.expose = [](fairlead_rail* rail, const void* data, std::size_t bytes, fairlead_memory_kind kind,
                    fairlead_exposure* exposure) { return of(rail).expose(data, bytes, kind, *exposure); };
  table.withdraw = [](fairlead_rail* rail, void* handle) { of(rail).withdraw(handle); };
  table.read = [](fairlead_connection* from, const void* key, std::size_t key_bytes, std::size_t offset, void* into,
                  std::size_t bytes, fairlead_memory_kind kind, void* token) {
    const auto* first = static_cast<const std::byte*>(key);
    of(from).port.start({of(from).peer, Bytes(first, first + key_bytes), offset, into, bytes, token, 0}, kind);
  };
  return table;
}

FakeFabric::FakeFabric(FabricOptions options, std::uint64_t seed)
    : options_(std::move(options)),
      table_(Port::table(options_)),
      job_key_(static_cast<std::uint64_t>(getpid()) << 32 | ++fabrics_made),  // Real transports name files by it.
      dice_(seed) {
  fabrics[job_key_] = this;
}

FakeFabric::~FakeFabric() { fabrics.erase(job_key_); }

void FakeFabric::hold(unsigned device, bool held) {
  const std::scoped_lock lock(mutex_);
  held_.at(device) = held;
}

void FakeFabric::inject(int from, int to, unsigned device, Bytes fragment) {
  const std::scoped_lock lock(mutex_);
  ports_.at({to, device})->take(from, std::move(fragment));
}

void FakeFabric::cut(int rank, unsigned device, int peer) {
  const std::scoped_lock lock(mutex_);
  ports_.at({rank, device})->lose(peer);
}

void FakeFabric::unplug(const Fault& fault, std::size_t steps) {
  const std::scoped_lock lock(mutex_);
  coming_ = {fault, usage_.steps + steps};
  if (steps == 0) strike();
}

void FakeFabric::plug_in(unsigned device) {
  const std::scoped_lock lock(mutex_);
  coming_.reset();
  faults_.at(device).reset();
}

void FakeFabric::count_step() {
  ++usage_.steps;
  if (coming_ && coming_->second == usage_.steps) strike();
}

void FakeFabric::strike() {
  const Fault fault = std::exchange(coming_, std::nullopt).value().first;
  faults_.at(fault.device) = fault;
  for (const auto& [name, port] : ports_) {
    if (name.second == fault.device) port->suffer(fault);
  }
}

const Fault* FakeFabric::fault_of(unsigned device, int from) const {
  const std::optional<Fault>& fault = faults_.at(device);
  return fault && (fault->only_from < 0 || fault->only_from == from) ? &*fault : nullptr;
}

FakeFabric::Usage FakeFabric::usage() const {
  const std::scoped_lock lock(mutex_);
  Usage usage = usage_;
  usage.exposures = exposures_.size();
  return usage;
}

}  // namespace fairlead::test
