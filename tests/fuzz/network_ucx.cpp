// What a ucx rail takes from its peers: addresses, hellos, packets and keys. An input is a script of those, and of
// what the engine does in between.

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "support/fake_uct.h"
#include "ucx/rail.h"

namespace fairlead::test {
namespace {

using namespace ucx;

constexpr int kRanks = 3;
constexpr std::size_t kMemoryBytes = 3000;

void require(bool condition) {
  if (!condition) std::abort();
}

class Script {
 public:
  explicit Script(View input) : rest_(input) {}

  bool has_ended() const { return rest_.empty(); }
  View bytes(std::size_t most) {
    const View taken = rest_.first(std::min(most, rest_.size()));
    rest_ = rest_.subspan(taken.size());
    return taken;
  }
  std::uint8_t byte() { return has_ended() ? 0 : static_cast<std::uint8_t>(bytes(1)[0]); }
  std::uint64_t serial() { return byte() % 4; }

  /// A proper message with a few bytes changed, and now and then its length.
  template <typename Message>
  std::vector<std::byte> damage(const Message& message) {
    std::vector<std::byte> made(view_of(message).begin(), view_of(message).end());
    for (int changes = byte() % 8 - 4; changes > 0; --changes) {
      const std::size_t at = byte() % made.size();
      made[at] = std::byte{byte()};
    }
    if (byte() == 0xFF) made.resize(2 * std::size_t{byte()});
    return made;
  }

 private:
  View rest_;
};

/// Rank 0. Its job's key is 0, so that a packet's pass is easy to find.
class Rank {
 public:
  explicit Rank(const Device& device) {
    fake_uct = {};
    job_.ranks = job_.node_size = kRanks;
    job_.node_members = kMembers.data();
    events_.context = this;
    events_.arrived = [](void* self, std::int32_t peer, const void* fragment, std::size_t bytes) {
      require(peer > 0 && peer < kRanks && reinterpret_cast<std::uintptr_t>(fragment) % 8 == 0);
      require(bytes > 0 && bytes <= static_cast<Rank*>(self)->rail_->port().max_fragment());
      static std::vector<std::byte> copy;
      copy.assign(view_of(fragment, bytes).begin(), view_of(fragment, bytes).end());
    };
    events_.read_done = [](void* self, void*, const char*) { require(--static_cast<Rank*>(self)->reads_ >= 0); };
    events_.failed = [](void*, std::int32_t peer, const char*) { require(peer > 0 && peer < kRanks); };
    rail_.emplace(device, job_, events_);
  }

  /// Saves the fuzzer finding the handshake before it can reach what follows.
  void connect_to_the_first_peer() {
    const Address& address = rail_->port().address();
    connections_[1] = rail_->connect(1, view_of(address));
    rail_->poll();
    fake_uct.bring(kHelloId, view_of(Hello{0, 1, 0, 1, 1, {}, address}));
    rail_->poll();
    require(connections_[1]->reserve() != nullptr);
    connections_[1]->commit(1);
  }

  void step(Script& script) {
    const int peer = 1 + script.byte() % (kRanks - 1);
    Connection*& connection = connections_.at(peer);
    const Address& address = rail_->port().address();
    switch (script.byte() % 10) {
      case 0:
        if (connection == nullptr) connection = rail_->connect(peer, script.damage(address));
        return;
      case 1:
        if (connection != nullptr) std::exchange(connection, nullptr)->disconnect();
        return;
      case 2:
        return fake_uct.bring(kHelloId,
                              script.damage(Hello{0, peer, 0, script.serial(), script.serial(), {}, address}));
      case 3:
        return fake_uct.bring(kPacketId, script.bytes(script.byte()));
      case 4:
        return bring_packet(peer, script);
      case 5:
        if (connection != nullptr && connection->reserve() != nullptr) connection->commit(1 + script.byte());
        return;
      case 6:
        if (connection != nullptr) read(*connection, script);
        return;
      case 7:
        return expose_or_withdraw();
      case 8:
        fake_uct.is_full = script.byte() % 2 != 0;
        fake_uct.holds_completions = script.byte() % 2 != 0;
        return;
      default:
        rail_->poll();
    }
  }

  /// Every read has ended once, and nothing of UCX's is left.
  void finish() {
    fake_uct.is_full = fake_uct.holds_completions = false;
    for (Connection* connection : connections_) {
      if (connection != nullptr) connection->disconnect();
    }
    rail_->poll();
    require(reads_ == 0);
    rail_.reset();
    require(fake_uct.stray_completions == 0 && fake_uct.endpoints.empty() && fake_uct.pins == 0);
  }

 private:
  static constexpr std::array<std::int32_t, kRanks> kMembers = {0, 1, 2};

  void bring_packet(int peer, Script& script) const {
    const std::uint64_t pass = script.serial();
    const std::uint8_t kind = script.byte() % 8;
    const std::vector<std::byte> body =
        script.byte() % 2 == 0 ? script.damage(Request{serial_, 0, kMemoryBytes, 0}) : script.damage(Answer{1});
    fake_uct.bring_packet({pass, peer, static_cast<std::uint32_t>(body.size()), kind}, body);
  }

  void read(Connection& connection, Script& script) {
    ++reads_;
    const std::size_t offset = script.byte();
    connection.read(script.damage(Key{1, 0, kMemoryBytes, {}}), offset, landing_.data(), landing_.size(), this);
  }

  /// Memory is freed as it is withdrawn, so that a later use shows.
  void expose_or_withdraw() {
    if (exposed_) {
      rail_->withdraw(serial_);
      exposed_.reset();
    } else {
      serial_ = rail_->expose(exposed_.emplace(kMemoryBytes).data(), kMemoryBytes)->serial;
    }
  }

  fairlead_job job_{};
  fairlead_events events_{};
  std::vector<std::byte> landing_ = std::vector<std::byte>(kMemoryBytes);
  std::optional<std::vector<std::byte>> exposed_;
  std::uint64_t serial_ = 0;
  int reads_ = 0;
  std::optional<Rail> rail_;
  std::array<Connection*, kRanks> connections_{};
};

}  // namespace
}  // namespace fairlead::test

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace fairlead::test;
  Script script(fairlead::ucx::view_of(data, size));
  Rank rank(script.byte() % 2 == 0 ? FakeUct::adapter() : FakeUct::interface());
  if (script.byte() % 4 != 1) rank.connect_to_the_first_peer();
  while (!script.has_ended()) rank.step(script);
  rank.finish();
  return 0;
}
