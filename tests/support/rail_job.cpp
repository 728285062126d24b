#include "support/rail_job.h"

#include <cstring>
#include <numeric>
#include <thread>
#include <utility>

#include "base/clock.h"
#include "base/error.h"

namespace fairlead::test {
namespace {

void require(bool rule_is_kept, const char* rule) {
  if (!rule_is_kept) fatal(concat("the transport breaks a rule: ", rule));
}

bool is_aligned(const void* address) { return reinterpret_cast<std::uintptr_t>(address) % 8 == 0; }

}  // namespace

BareRail::BareRail(const fairlead_transport& table, Pipe& pipe, int rank, int ranks, std::uint64_t job_key)
    : table_(table), pipe_(pipe), share_(pipe, RailJob::kFirstTag), members_(ranks) {
  std::iota(members_.begin(), members_.end(), 0);
  job_ = {
      .size = sizeof job_,
      .rank = rank,
      .ranks = ranks,
      .key = job_key,
      .node_members = members_.data(),
      .node_size = ranks,
      .pipe = (table.flags & FAIRLEAD_USES_PIPE) != 0 ? share_.table() : nullptr,
      .context = this,
      .gather_on_node =
          [](void* context, const void* mine, std::size_t bytes, void* all) {
            auto& self = *static_cast<BareRail*>(context);
            require((self.table_.flags & FAIRLEAD_MEETS_ON_NODE) != 0, "only a transport that meets may gather");
            gather_among(self.pipe_, self.members_, self.rank(), mine, bytes, all);
          },
      .setting = [](void*, const char* name) -> const char* { return std::getenv(name); },
      .warn = [](void*, const char* text) { warn(text); },
      .find_allocation = nullptr,
      .export_dma_buf = nullptr,
  };
  events_ = {
      .size = sizeof events_,
      .context = this,
      .arrived =
          [](void* context, std::int32_t peer, const void* fragment, std::size_t bytes) {
            BareRail& self = reporting(context);
            require(is_aligned(fragment), "a fragment arrives aligned to 8 bytes");
            const auto* first = static_cast<const std::byte*>(fragment);
            self.from.at(peer).emplace_back(first, first + bytes);
            const std::size_t index = self.from[peer].size() - 1;
            if (self.on_arrival) self.on_arrival(peer);
            require(same(self.from[peer][index], {first, bytes}), "a fragment is valid until its handler returns");
          },
      .read_done =
          [](void* context, void* token, const char* error) {
            BareRail& self = reporting(context);
            require(error == nullptr || *error != '\0', "a failed read says why");
            require(self.reads.emplace(token, error == nullptr ? "" : error).second, "a read ends once");
            if (self.on_read) self.on_read();
          },
      .failed = [](void* context, std::int32_t peer, const char*) { reporting(context).lost.push_back(peer); },
  };
}

BareRail& BareRail::reporting(void* context) {
  auto& self = *static_cast<BareRail*>(context);
  require(self.polling_, "only poll reports events");
  return self;
}

void BareRail::open(std::uint32_t device) {
  from.assign(job_.ranks, {});
  reads.clear();
  connections_.assign(job_.ranks, nullptr);
  info_ = {};
  info_.size = sizeof info_;
  fairlead_reason why{};
  rail_ = table_.open(&job_, device, &events_, &info_, &why);
  if (rail_ == nullptr && why.text[0] == '\0' && table_.flags == 0 && !is_alone_on_node()) {
    job_.node_members = &members_[rank()];
    job_.node_size = 1;
    return open(device);
  }
  if (rail_ == nullptr) fatal(concat("device ", device, " does not open: ", why.text));
}

void BareRail::close() {
  if (rail_ != nullptr) table_.close(std::exchange(rail_, nullptr));
}

void BareRail::connect(const BareRail& peer) {
  connections_.at(peer.rank()) = table_.connect(rail_, peer.rank(), peer.info_.address, peer.info_.address_bytes);
  require(connections_[peer.rank()] != nullptr, "a device reaches the other ranks that use it");
}

bool BareRail::connect(int peer, std::span<const std::byte> address) {
  connections_.at(peer) = table_.connect(rail_, peer, address.data(), address.size());
  return connections_[peer] != nullptr;
}

void BareRail::disconnect(int peer) { table_.disconnect(std::exchange(connections_.at(peer), nullptr)); }

int BareRail::poll() {
  polling_ = true;
  const int events = table_.poll(rail_);
  polling_ = false;
  return events;
}

bool BareRail::try_send(int peer, std::span<const std::byte> fragment) {
  void* room = table_.reserve(connections_.at(peer), fragment.size());
  if (room == nullptr) return false;
  require(is_aligned(room), "reserved room is aligned to 8 bytes");
  std::memcpy(room, fragment.data(), fragment.size());
  table_.commit(connections_[peer], fragment.size());
  return true;
}

fairlead_exposure BareRail::expose(std::span<const std::byte> memory, fairlead_memory_kind kind) {
  fairlead_exposure exposure{};
  require(table_.expose(rail_, memory.data(), memory.size(), kind, &exposure) != 0,
          "a readable kind of memory can be exposed");
  return exposure;
}

void BareRail::read(int peer, const fairlead_exposure& exposure, std::size_t offset, std::span<std::byte> into,
                    fairlead_memory_kind kind) {
  // A key comes in a fragment, so it is a copy that is gone once `read` returns.
  const auto* first = static_cast<const std::byte*>(exposure.key);
  const Bytes key(first, first + exposure.key_bytes);
  table_.read(connections_.at(peer), key.data(), key.size(), offset, into.data(), into.size(), kind, into.data());
}

RailJob::RailJob(const fairlead_transport& table, std::uint32_t device, int ranks, std::uint64_t job_key)
    : host_(ranks), device_(device) {
  for (int rank = 0; rank < ranks; ++rank) {
    rails_.push_back(std::make_unique<BareRail>(table, host_.pipe(rank), rank, ranks, job_key));
  }
  open();
}

void RailJob::open() {
  in_parallel([this](BareRail& rail) { rail.open(device_); });
}

void RailJob::close() {
  in_parallel([](BareRail& rail) { rail.close(); });
}

void RailJob::connect_all() {
  for (const auto& rail : rails_) {
    for (const auto& peer : rails_) {
      if (peer != rail) rail->connect(*peer);
    }
  }
}

void RailJob::in_parallel(const std::function<void(BareRail&)>& work) {
  std::vector<std::thread> threads;
  threads.reserve(rails_.size());
  for (const auto& rail : rails_) threads.emplace_back(std::cref(work), std::ref(*rail));
  for (std::thread& thread : threads) thread.join();
}

bool RailJob::run_until(const std::function<bool()>& done) {
  return eventually([&] {
    if (done()) return true;
    for (const auto& rail : rails_) {
      if (rail->rank() != asleep) rail->poll();
    }
    return false;
  });
}

bool RailJob::send(int from, int to, std::span<const std::byte> fragment) {
  return run_until([&] { return rails_.at(from)->try_send(to, fragment); });
}

bool eventually(const std::function<bool()>& done) {
  constexpr std::chrono::seconds kHang{60};
  const Clock::time_point start = Clock::now();
  while (!done()) {
    if (since(start) > kHang) return false;
  }
  return true;
}

}  // namespace fairlead::test
