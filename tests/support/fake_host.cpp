#include "support/fake_host.h"

#include <algorithm>
#include <cstring>
#include <list>
#include <unordered_map>

#include "base/error.h"
#include "support/bytes.h"

namespace fairlead::test {
namespace {

struct Transfer {
  bool is_send = false;
  int source = 0;
  int tag = 0;
  std::byte* data = nullptr;
  std::size_t bytes = 0;
  bool needs_match = true;
  bool matched = false;
  std::size_t delay = 0;
  Bytes copy{};  ///< Of a send that finished before it matched.
};
using TransferRef = std::shared_ptr<Transfer>;

bool fits(const Transfer& send, const Transfer& receive) {
  return send.tag == receive.tag && (receive.source == FAIRLEAD_ANY_PEER || receive.source == send.source);
}

void deliver(Transfer& send, Transfer& receive) {
  if (send.bytes > receive.bytes) fatal("fake host: a message is longer than its receive");
  if (send.bytes != 0) std::memcpy(receive.data, send.data, send.bytes);
  receive.source = send.source;
  receive.bytes = send.bytes;
  send.matched = receive.matched = true;
}

/// Pairs `transfer` with the oldest of its `partners` that fits, or else puts it among the `waiting`.
void match(const TransferRef& transfer, std::list<TransferRef>& partners, std::list<TransferRef>& waiting) {
  for (auto partner = partners.begin(); partner != partners.end(); ++partner) {
    Transfer& send = transfer->is_send ? *transfer : **partner;
    Transfer& receive = transfer->is_send ? **partner : *transfer;
    if (!fits(send, receive)) continue;
    deliver(send, receive);
    partners.erase(partner);
    return;
  }
  waiting.push_back(transfer);
}

}  // namespace

class FakeHost::Endpoint final : public Pipe {
 public:
  Endpoint(FakeHost& host, int rank) : host_(host), rank_(rank) {}

  fairlead_ticket* send(int peer, int tag, const void* data, std::size_t bytes, bool synchronous) override {
    const std::scoped_lock lock(host_.mutex_);
    auto* from = static_cast<std::byte*>(const_cast<void*>(data));
    const TransferRef send = begin({true, rank_, tag, from, bytes, synchronous || bytes > kEagerLimit});
    Endpoint& target = *host_.endpoints_.at(peer);
    match(send, target.posted_, target.unexpected_);
    return ticket_of(send);
  }

  fairlead_ticket* receive(int peer, int tag, void* data, std::size_t capacity) override {
    const std::scoped_lock lock(host_.mutex_);
    const TransferRef receive = begin({false, peer, tag, static_cast<std::byte*>(data), capacity});
    match(receive, unexpected_, posted_);
    return ticket_of(receive);
  }

  bool test(fairlead_ticket* ticket, std::int32_t* peer, std::size_t* bytes) override {
    const std::scoped_lock lock(host_.mutex_);
    ++tests_;
    Transfer& transfer = *find(ticket);
    if ((transfer.needs_match && !transfer.matched) || transfer.delay-- != 0) return false;
    if (!transfer.is_send) {
      *peer = transfer.source;
      *bytes = transfer.bytes;
    } else if (!transfer.matched) {
      transfer.copy.assign(transfer.data, transfer.data + transfer.bytes);
      transfer.data = transfer.copy.data();
    }
    tickets_.erase(ticket);
    return true;
  }

  void cancel(fairlead_ticket* ticket) override {
    const std::scoped_lock lock(host_.mutex_);
    if (find(ticket)->is_send) fatal("fake host: a send cannot be cancelled");
    posted_.remove(find(ticket));
    tickets_.erase(ticket);
  }

  Usage usage() const {
    Usage usage{.tickets = tickets_.size(), .tests = tests_};
    for (const TransferRef& send : unexpected_) usage.unexpected_bytes += send->bytes;
    return usage;
  }

 private:
  static fairlead_ticket* ticket_of(const TransferRef& transfer) {
    return reinterpret_cast<fairlead_ticket*>(transfer.get());
  }

  TransferRef begin(Transfer description) {
    if (description.tag < 0 || description.tag >= kPipeTags) fatal("fake host: a tag is out of range");
    if (description.bytes > FAIRLEAD_PIPE_MAX_BYTES) fatal("fake host: a transfer is too long");
    description.delay = host_.dice_.up_to(host_.max_delay_);
    auto transfer = std::make_shared<Transfer>(std::move(description));
    tickets_.emplace(ticket_of(transfer), transfer);
    return transfer;
  }

  const TransferRef& find(fairlead_ticket* ticket) const {
    const auto found = tickets_.find(ticket);
    if (found == tickets_.end()) fatal("fake host: a ticket was used after its end");
    return found->second;
  }

  FakeHost& host_;
  int rank_;
  std::unordered_map<fairlead_ticket*, TransferRef> tickets_;
  std::list<TransferRef> posted_;
  std::list<TransferRef> unexpected_;
  std::size_t tests_ = 0;
};

FakeHost::FakeHost(int ranks, std::uint64_t seed, unsigned max_delay) : dice_(seed), max_delay_(max_delay) {
  for (int rank = 0; rank < ranks; ++rank) endpoints_.push_back(std::make_unique<Endpoint>(*this, rank));
}

FakeHost::~FakeHost() = default;

Pipe& FakeHost::pipe(int rank) { return *endpoints_.at(rank); }

FakeHost::Usage FakeHost::usage(int rank) const {
  const std::scoped_lock lock(mutex_);
  return endpoints_.at(rank)->usage();
}

}  // namespace fairlead::test
