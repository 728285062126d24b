#pragma once

#include <bit>
#include <boost/container/small_vector.hpp>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "base/pool.h"
#include "engine/courier.h"
#include "engine/directory.h"
#include "engine/operation.h"
#include "engine/peer.h"
#include "engine/rails.h"
#include "engine/stager.h"
#include "engine/stopwatch.h"
#include "engine/wire.h"

namespace fairlead {

/// The sender's record of a spread offer.
struct Spread {
  boost::container::small_vector<std::pair<std::uint8_t, std::optional<fairlead_exposure>>, 4> shares;  ///< By rail.
  std::size_t portions = 0;
  std::size_t granted_bytes = 0;
  std::uint8_t granted_rail = 0;
};

/// The sending half of the protocols. Whatever a full connection cannot take waits in its peer's backlog.
class Sender {
 public:
  Sender(Rails& rails, Directory& directory, Courier& courier, Stager& stager, Router& router, Stopwatch& stopwatch)
      : rails_(rails),
        directory_(directory),
        courier_(courier),
        stager_(stager),
        router_(router),
        stopwatch_(stopwatch) {}

  /// Sends a whole message at once, if its route is inline and nothing is in the way.
  [[gnu::always_inline]] bool try_inline(Peer& peer, const Envelope& envelope, const Buffer& buffer) {
    if (!peer.queued.empty() || peer.throttled || peer.routes == nullptr) return false;
    const Route& route = peer.routes->choose(buffer);
    if (route.protocol != Protocol::kInline || buffer.memory == FAIRLEAD_MEMORY_GPU) return false;
    const wire::ShortHeader header{{wire::Kind::kInline, peer.next_out}, envelope};
    if (!emit(peer, route.rail, header, buffer, 0, buffer.bytes)) return false;
    ++peer.next_out;
    count(peer, route, envelope, buffer.bytes);
    return true;
  }

  /// With no `route`, the peer's table decides when the message's turn comes.
  void start(Peer& peer, Send& send, const Route* route);
  void cancel(Send& send);

  /// Sends a control message, now or as soon as possible.
  void tell(Peer& peer, wire::Kind kind, std::uint64_t number, std::uint64_t value) {
    tell(peer, {.header = {{kind, number}, {}, value}});
  }
  void tell(Peer& peer, const wire::PieceHeader& piece) {
    tell(peer, {.header = std::bit_cast<wire::LongHeader>(piece)});
  }

  /// Each takes a receiver's answer. False if it makes no sense.
  bool hear(Peer& peer, const wire::LongHeader& answer);
  bool hear(Peer& peer, const wire::PieceHeader& piece);

  bool has_backlog() const { return !backlog_.empty(); }
  /// Returns whether anything left.
  bool pump_backlog();

  std::uint64_t fragments() const { return fragments_; }
  const MessageSizes& sizes() const { return sizes_; }
  void stop_counting() { counts_ = false; }

 private:
  template <typename Header>
  [[gnu::always_inline]] bool emit(Peer& peer, std::uint8_t rail, const Header& header, const Buffer& payload,
                                   std::size_t offset, std::size_t bytes) {
    if (peer.lanes[rail].guarded) return emit_guarded(peer, rail, header, payload, offset, bytes);
    const fairlead_transport& table = rails_[rail].table;
    fairlead_connection* connection = peer.lanes[rail].connection;
    auto* fragment = static_cast<std::byte*>(table.reserve(connection, sizeof header + bytes));
    if (fragment == nullptr) return false;
    reinterpret_cast<Header*>(fragment)->assign(header);
    if (bytes >= FragmentWriter::kLeastBytes && !rails_[rail].pipe) {  // A pipe's fragments are read by this core.
      peer.lanes[rail].writer.write(payload, offset, fragment + sizeof header, bytes);
    } else {
      payload.pack(offset, fragment + sizeof header, bytes);
    }
    table.commit(connection, sizeof header + bytes);
    ++fragments_;
    return true;
  }

  /// The copies keep the caller's values in registers on the way to shared memory.
  template <typename Header>
  [[gnu::always_inline]] bool emit_guarded(Peer& peer, std::uint8_t rail, const Header& header, const Buffer& payload,
                                           std::size_t offset, std::size_t bytes) {
    Header copy;
    copy.assign(header);
    if (!courier_.send(peer, rail, std::as_bytes(std::span(&copy, 1)), payload.part(offset, bytes))) return false;
    ++fragments_;
    return true;
  }

  void count(Peer& peer, const Route& route, const Envelope& envelope, std::size_t bytes, bool staged = false) {
    count_part(peer, route, envelope, bytes, bytes, staged);
  }
  /// For a message of `size` whose other bytes are counted on the rails that carried them.
  void count_part(Peer& peer, const Route& route, const Envelope& envelope, std::size_t size, std::size_t bytes,
                  bool staged = false) {
    if (!counts_ || !is_reported(envelope)) return;
    Volume& alike = sizes_[std::bit_width(size)];
    ++alike.messages;
    alike.bytes += size;
    Rail::Count& sent = rails_[route.rail].sent_by(route.protocol, staged);
    ++sent.messages;
    sent.bytes += bytes;
    peer.lanes[route.rail].reported_bytes += bytes;
  }

  void tell(Peer& peer, const Peer::Control& control);
  bool emit(Peer& peer, const Peer::Control& control);

  void backlog(Peer& peer);
  bool pump(Peer& peer);
  bool pump_queued(Peer& peer);
  bool pump_streams(Peer& peer, Peer::Lane& lane);
  void fetch_early(const Peer& peer, Send& send);
  bool push_first(Peer& peer, Send& send, const Buffer& payload);
  bool waits_for_more_rails(const Peer& peer, const Send& send) const;
  bool announce(Peer& peer, Send& send);
  void consider_timing(Peer& peer, Send& send);
  void hear_time(const Peer& peer, const wire::LongHeader& answer);
  bool may_need_relief(const Peer& peer, const Send& send) const;
  bool offer(Peer& peer, Send& send);
  bool push_data(Peer& peer, Send& send);
  bool push_range(Peer& peer, Send& send, const Route& route, std::size_t& offset, std::size_t end);
  void grant(Peer& peer, Send& send);
  /// The receiver has read what was left of a granted send. False if there is no such send.
  bool end_relieved(Peer& peer, std::uint64_t number);
  void withdraw(Send& send);
  void finish(Send& send);

  bool offer_spread(Peer& peer, Send& send);
  void expose_shares(const Peer& peer, Send& send);
  void hear_refusal(Peer& peer, std::uint64_t number, std::uint8_t rail);
  bool pump_portions(Peer& peer, std::uint8_t rail);
  void end_spread(Send& send);

  Rails& rails_;
  Directory& directory_;
  Courier& courier_;
  Stager& stager_;
  std::vector<Peer*> backlog_;
  std::uint64_t fragments_ = 0;
  bool counts_ = true;
  Router& router_;
  Stopwatch& stopwatch_;
  Router::Transfer timed_;
  Pool<Spread> spreads_;
  std::vector<std::byte> shares_;
  MessageSizes sizes_{};
};

}  // namespace fairlead
