// The list of addresses that a rank gets from a peer. Only the fake fabric is given them, which opens no socket.

#include "engine/greeting.h"

#include "ending.h"
#include "input.h"
#include "support/cheapest.h"
#include "support/fake_fabric.h"
#include "support/fake_host.h"
#include "support/messages.h"

using namespace fairlead;

namespace {

/// Mostly well formed, and often with the true addresses of rank 1.
std::string make_up(fuzz::Input& input) {
  constexpr std::array<std::string_view, 4> kTransports = {"fake", "fake", "", "cxl"};
  constexpr std::array<std::string_view, 4> kPlaces = {"1/0", "1/1", "0/0", ""};
  std::vector<Address> addresses(input.below(8));
  for (Address& address : addresses)
    address = {input.pick(kTransports), input.pick(kPlaces), input.raw<std::uint8_t>()};
  const auto tail = input.bytes(input.number());
  return encode_greeting(addresses).append(reinterpret_cast<const char*>(tail.data()), tail.size());
}

/// Sends `greeting`, if there is one, in place of the rank's own.
class LyingPipe final : public Pipe {
 public:
  LyingPipe(Pipe& pipe, std::optional<std::string> greeting) : pipe_(pipe), greeting_(std::move(greeting)) {}

  fairlead_ticket* send(int peer, int tag, const void* data, std::size_t bytes, bool synchronous) override {
    if (tag != kGreetingTag || !greeting_) return pipe_.send(peer, tag, data, bytes, synchronous);
    return pipe_.send(peer, tag, greeting_->data(), greeting_->size(), synchronous);
  }
  fairlead_ticket* receive(int peer, int tag, void* data, std::size_t capacity) override {
    return pipe_.receive(peer, tag, data, capacity);
  }
  bool test(fairlead_ticket* ticket, std::int32_t* peer, std::size_t* bytes) override {
    return pipe_.test(ticket, peer, bytes);
  }
  /// An engine that has ended the job still holds the ticket of the receive that made it.
  void cancel(fairlead_ticket* /*ticket*/) override {}

 private:
  Pipe& pipe_;
  std::optional<std::string> greeting_;
};

EngineConfig config_for(int rank, Pipe& pipe, const test::FakeFabric& fabric) {
  static const test::Cheapest kCheapest;
  EngineConfig config;
  config.rank = rank;
  config.node_of = {0, 1};
  config.job_key = fabric.job_key();
  config.pipe = &pipe;
  config.transports = {{"fake", fabric.table(), {}}};
  config.selector = &kCheapest;
  return config;
}

}  // namespace

/// What is accepted encodes to the same bytes. An engine that hears it delivers the right message or none.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string_view whole(reinterpret_cast<const char*>(data), size);
  const auto addresses = decode_greeting(whole);
  fuzz::require(!addresses || encode_greeting(*addresses) == whole, "a greeting loses something");

  fuzz::Input input(data, size);
  test::FakeFabric fabric({.max_delay = 1, .disconnects = input.flag(), .only_reads_on_device_1 = input.flag()});
  test::FakeHost host(2);
  const std::size_t bytes = input.flag() ? 8 : kEagerLimit + 1;
  LyingPipe honest(host.pipe(0), std::nullopt), lying(host.pipe(1), make_up(input));
  Engine hearer(config_for(0, honest, fabric)), liar(config_for(1, lying, fabric));
  test::Outgoing send(liar, {}, {bytes}, 1);
  test::Incoming receive(hearer, {}, {bytes}, 2);
  fuzz::survives([&] {
    liar.start(send, 0);
    hearer.start(receive);
    for (int step = 0; step < 50; ++step) liar.progress(true), hearer.progress(true);
  });
  fuzz::require(!receive.done || receive.got(send), "a wrong message arrives");
  return 0;
}
