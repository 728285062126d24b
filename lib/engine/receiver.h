#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "base/pool.h"
#include "engine/arrival.h"
#include "engine/directory.h"
#include "engine/fetcher.h"
#include "engine/matcher.h"
#include "engine/rails.h"
#include "engine/relief.h"
#include "engine/sender.h"
#include "engine/stager.h"

namespace fairlead {

/// The receiving half of the protocols: puts each peer's messages in order, matches them, and lands their payload.
/// A function that returns false was given a fragment that makes no sense.
class Receiver {
 public:
  using Bytes = std::span<const std::byte>;

  Receiver(std::size_t budget, Rails& rails, Directory& directory, Sender& sender, Fetcher& fetcher, Relief& relief,
           Stager& stager, Stopwatch& stopwatch)
      : budget_(budget),
        rails_(rails),
        directory_(directory),
        sender_(sender),
        fetcher_(fetcher),
        relief_(relief),
        stager_(stager),
        stopwatch_(stopwatch) {}

  void start(Receive& receive) {
    if (Arrival* arrival = take(receive.envelope)) return start(receive, *arrival);
    reset(receive);
    matcher_.post(receive);
  }
  void start(Receive& receive, Arrival& arrival);
  void cancel(Receive& receive);

  Arrival* find(const Envelope& pattern) { return matcher_.find(pattern); }
  Arrival* take(const Envelope& pattern) {
    Arrival* arrival = matcher_.find(pattern);
    if (arrival != nullptr) matcher_.remove(*arrival);
    return arrival;
  }

  /// `rest` follows the header in a message's first fragment.
  [[gnu::always_inline]] bool on_message(Peer& peer, const Announcement& message, Bytes rest) {
    Receive* receive = message.lead.number() == peer.next_in ? matcher_.take_receive(message.envelope) : nullptr;
    if (receive == nullptr) return keep(peer, message, rest);
    ++peer.next_in;
    accept(peer, *receive, message, rest);
    if (!peer.early.empty()) release_early(peer);
    return true;
  }
  bool on_data(Peer& peer, const wire::DataHeader& header, Bytes data);
  void on_cancel(Peer& peer, const wire::LongHeader& header);
  void on_read_done(Receive& receive, bool succeeded);
  void on_read_done(Fetch::Piece& piece, bool succeeded);
  /// Returns whether it has started a read.
  bool relieve_stalled(bool something_moved);

  std::size_t unexpected_bytes() const { return unexpected_bytes_; }
  std::size_t unexpected_messages() const { return matcher_.unexpected().size(); }
  const Matcher& matcher() const { return matcher_; }
  bool is_reading() const { return reads_ != 0 || fetcher_.is_reading(); }

 private:
  static void reset(Receive& receive) {
    receive.continuation = nullptr;
    receive.done = receive.cancelled = false;
    receive.message_bytes = 0;
  }

  /// Drops what lies past the end of the buffer. The data is the next of a range that goes on to `end`.
  [[gnu::always_inline]] void land(Receive& receive, std::size_t offset, Bytes data, std::size_t end) {
    receive.moved += data.size();
    if (offset >= receive.buffer.bytes) return;
    const std::size_t bytes = std::min(data.size(), receive.buffer.bytes - offset);
    if (receive.consumer != nullptr) {
      receive.consumer->consume(offset, data.data(), bytes);
    } else if (is_on_gpu(receive.buffer)) {
      stager_.land(receive, offset, data.first(bytes), std::min(end, receive.buffer.bytes));
    } else {
      receive.buffer.unpack(offset, data.data(), bytes);
    }
  }

  [[gnu::always_inline]] void accept(Peer& peer, Receive& receive, const Announcement& message, Bytes rest) {
    receive.found.assign(message.envelope);
    receive.message_bytes = receive.expected = message.bytes;
    receive.peer = peer.rank;
    receive.number = message.lead.number();
    receive.moved = 0;
    receive.from_gpu = message.lead.from_gpu();
    if (message.lead.is_offer()) return accept_offer(peer, receive, message.rail, message.lead, rest);
    if (message.lead.synchronous()) sender_.tell(peer, wire::Kind::kMatched, receive.number, 0);
    land(receive, 0, rest, message.bytes);
    if (receive.moved == receive.expected) return stager_.finish(receive);
    peer.receiving.insert(receive);
  }

  void accept_offer(Peer& peer, Receive& receive, std::uint8_t rail, wire::Lead lead, Bytes key);
  bool on_piece(Peer& peer, Receive& receive, std::size_t offset, Bytes data);
  void end_copy(Peer& peer, Receive& receive, bool wants_receipt);
  void end_fetch_if_whole(Peer& peer, Receive& receive);
  void start_timing(Peer& peer, const Receive& receive, bool goes_as_offered);
  void end_timing(Peer& peer, const Receive& receive, bool succeeded);
  void ask_for_data(Peer& peer, Receive& receive, wire::Kind how);
  bool keep(Peer& peer, Announcement message, Bytes rest);
  void release_early(Peer& peer);
  void hand_over(Peer& peer, Receive& receive, Arrival& arrival);
  void discard(Peer& peer, Arrival& arrival);
  void set_throttle(Peer& peer, bool on);

  Matcher matcher_;
  std::size_t budget_;
  std::size_t unexpected_bytes_ = 0;
  Rails& rails_;
  Directory& directory_;
  Sender& sender_;
  Fetcher& fetcher_;
  Relief& relief_;
  Stager& stager_;
  Stopwatch& stopwatch_;
  Pool<Arrival> arrivals_;
  std::vector<Peer*> throttled_;
  std::uint64_t throttle_number_ = 0;
  std::size_t reads_ = 0;
};

}  // namespace fairlead
