#include "engine/receiver.h"

namespace fairlead {

using wire::Kind;

void Receiver::start(Receive& receive, Arrival& arrival) {
  reset(receive);
  hand_over(directory_[arrival.peer], receive, arrival);
}

void Receiver::cancel(Receive& receive) {
  if (!receive.posted) return;
  matcher_.withdraw(receive);
  receive.cancelled = true;
  stager_.finish(receive);
}

// Unpacking, reducing and staging are not the path's doing.
void Receiver::start_timing(Peer& peer, const Receive& receive, bool goes_as_offered) {
  const Buffer& buffer = receive.buffer;
  const bool plain = buffer.layout == nullptr && buffer.memory == FAIRLEAD_MEMORY_HOST && receive.consumer == nullptr;
  if (plain && goes_as_offered && !receive.truncated() && !stopwatch_.is_running(Stopwatch::kReceiving)) {
    stopwatch_.start(Stopwatch::kReceiving, peer.rank, receive.number);
  } else {
    sender_.tell(peer, Kind::kTook, receive.number, 0);
  }
}

void Receiver::end_timing(Peer& peer, const Receive& receive, bool succeeded) {
  if (!stopwatch_.is_timing(Stopwatch::kReceiving, peer.rank, receive.number)) return;
  stopwatch_.stop(Stopwatch::kReceiving);
  const Seconds time = stopwatch_.elapsed(Stopwatch::kReceiving);
  const bool tells = succeeded && stopwatch_.was_attentive(Stopwatch::kReceiving, time);
  sender_.tell(peer, Kind::kTook, receive.number,
               tells ? std::chrono::round<std::chrono::nanoseconds>(time).count() : 0);
}

void Receiver::accept_offer(Peer& peer, Receive& receive, std::uint8_t rail_index, wire::Lead lead, Bytes key) {
  const bool timed = lead.timed();
  receive.expected = receive.received_bytes();
  if (receive.expected == 0) {
    if (timed) start_timing(peer, receive, false);
    sender_.tell(peer, Kind::kMatched, receive.number, 0);
    return stager_.finish(receive);
  }
  if (lead.kind() == Kind::kSpread) {
    if (timed) start_timing(peer, receive, true);
    peer.receiving.insert(receive);
    return fetcher_.start(peer, receive, key);
  }
  const Rail& rail = rails_[rail_index];
  const Buffer& buffer = receive.buffer;
  fairlead_connection* connection = peer.lanes[rail_index].connection;
  const bool lands_in_place = buffer.layout == nullptr && receive.consumer == nullptr && rail.can_read(buffer.memory);
  const bool reads = !key.empty() && connection != nullptr && lands_in_place && !rail.moves_pieces();
  if (timed) start_timing(peer, receive, reads || key.empty());
  const bool is_copy = !reads || lead.kind() == Kind::kCopyOffer;
  if (reads && is_copy) relief_.watch(receive, rail, connection, key, peer.lanes[rail_index].writer.streams());
  if (is_copy) return ask_for_data(peer, receive, Kind::kGrant);
  ++reads_;
  rail.table.read(connection, key.data(), key.size(), 0, buffer.base, receive.expected, buffer.memory, &receive);
}

void Receiver::ask_for_data(Peer& peer, Receive& receive, Kind how) {
  peer.receiving.insert(receive);
  sender_.tell(peer, how, receive.number, receive.expected);
}

bool Receiver::relieve_stalled(bool something_moved) {
  const std::size_t started = relief_.look(something_moved);
  reads_ += started;
  return started != 0;
}

void Receiver::end_copy(Peer& peer, Receive& receive, bool wants_receipt) {
  if (receive.relief != Receive::Relief::kNone) relief_.forget(receive);
  peer.receiving.erase(peer.receiving.iterator_to(receive));
  end_timing(peer, receive, true);
  if (wants_receipt) sender_.tell(peer, Kind::kMatched, receive.number, receive.expected);
  stager_.finish(receive);
}

void Receiver::on_read_done(Receive& receive, bool succeeded) {
  --reads_;
  Peer& peer = directory_[receive.peer];
  if (receive.relief == Receive::Relief::kReading) {
    // The copy has gone on meanwhile, and after a failed read it still does.
    receive.relief = Receive::Relief::kNone;
    if (!succeeded && receive.moved != receive.expected) return;
    peer.relieved_below = std::max(peer.relieved_below, receive.number + 1);
    return end_copy(peer, receive, true);
  }
  end_timing(peer, receive, succeeded);
  if (!succeeded) return ask_for_data(peer, receive, Kind::kReadFailed);
  sender_.tell(peer, Kind::kMatched, receive.number, receive.expected);
  stager_.finish(receive);
}

void Receiver::on_read_done(Fetch::Piece& piece, bool succeeded) {
  Receive& receive = *piece.fetch->receive;
  Peer& peer = directory_[receive.peer];
  if (succeeded) receive.moved += piece.bytes;
  fetcher_.on_read_done(peer, piece, succeeded);
  end_fetch_if_whole(peer, receive);
}

bool Receiver::on_piece(Peer& peer, Receive& receive, std::size_t offset, Bytes data) {
  Fetch::Piece* piece = Fetcher::piece_for(receive, offset, data.size());
  if (piece == nullptr) return false;
  land(receive, offset, data, piece->offset + piece->bytes);
  fetcher_.on_landed(peer, *piece, data.size());
  end_fetch_if_whole(peer, receive);
  return true;
}

void Receiver::end_fetch_if_whole(Peer& peer, Receive& receive) {
  if (receive.moved != receive.expected) return;
  peer.receiving.erase(peer.receiving.iterator_to(receive));
  end_timing(peer, receive, fetcher_.end(peer, receive));
  sender_.tell(peer, Kind::kMatched, receive.number, receive.expected);
  stager_.finish(receive);
}

bool Receiver::on_data(Peer& peer, const wire::DataHeader& header, Bytes data) {
  if (header.offset % 64 != 0) return false;  // A Consumer would lose the element that it splits.
  if (const auto found = peer.receiving.find(header.lead.number()); found != peer.receiving.end()) {
    auto& receive = static_cast<Receive&>(*found);
    if (receive.fetch != nullptr) return on_piece(peer, receive, header.offset, data);
    if (header.offset != receive.moved || data.size() > receive.expected - receive.moved) return false;
    land(receive, header.offset, data, receive.expected);
    if (receive.moved == receive.expected && receive.relief != Receive::Relief::kReading) {
      end_copy(peer, receive, header.lead.synchronous());
    }
    return true;
  }
  const auto found = peer.filling.find(header.lead.number());
  if (found == peer.filling.end()) return header.lead.number() < peer.relieved_below;
  Arrival& arrival = *found;
  if (header.offset != arrival.data.size() || data.size() > arrival.bytes - header.offset) return false;
  arrival.data.insert(arrival.data.end(), data.data(), data.data() + data.size());
  if (arrival.data.size() == arrival.bytes) {
    peer.filling.erase(found);
    arrival.filling = false;
  }
  return true;
}

bool Receiver::keep(Peer& peer, Announcement message, Bytes rest) {
  const std::uint64_t number = message.lead.number();
  if (number < peer.next_in || peer.early.count(number) != 0) return false;
  const bool offer = message.lead.is_offer();
  const std::size_t room = offer ? rest.size() : message.bytes;

  Arrival& arrival = arrivals_.take();
  static_cast<Announcement&>(arrival) = message;
  arrival.number = number;
  arrival.withdrawn = false;
  arrival.data.reserve(room);
  arrival.data.assign(rest.data(), rest.data() + rest.size());
  arrival.filling = rest.size() < room;
  if (arrival.filling) peer.filling.insert(arrival);

  // Offers are free: each holds up a send, so there are no more of them than the senders have requests.
  arrival.charge = offer ? 0 : sizeof arrival + room;
  unexpected_bytes_ += arrival.charge;
  if (unexpected_bytes_ > budget_ && !peer.asked_to_throttle) {
    set_throttle(peer, true);
    throttled_.push_back(&peer);
  }

  if (number != peer.next_in) {
    peer.early.insert(arrival);
    return true;
  }
  ++peer.next_in;
  matcher_.add(arrival);
  release_early(peer);
  return true;
}

void Receiver::release_early(Peer& peer) {
  while (!peer.early.empty() && peer.early.begin()->number == peer.next_in) {
    Arrival& arrival = *peer.early.begin();
    peer.early.erase(peer.early.begin());
    ++peer.next_in;
    if (arrival.withdrawn) {
      discard(peer, arrival);
    } else if (Receive* receive = matcher_.take_receive(arrival.envelope)) {
      hand_over(peer, *receive, arrival);
    } else {
      matcher_.add(arrival);
    }
  }
}

void Receiver::hand_over(Peer& peer, Receive& receive, Arrival& arrival) {
  accept(peer, receive, arrival, {arrival.data.data(), arrival.data.size()});
  discard(peer, arrival);
}

void Receiver::discard(Peer& peer, Arrival& arrival) {
  if (arrival.filling) peer.filling.erase(peer.filling.iterator_to(arrival));
  if (arrival.data.capacity() > Arrival::kSmall) {
    std::destroy_at(&arrival.data);
    std::construct_at(&arrival.data);
  }
  unexpected_bytes_ -= arrival.charge;
  arrivals_.give_back(arrival);
  if (throttled_.empty() || unexpected_bytes_ > budget_) return;
  for (Peer* held : throttled_) set_throttle(*held, false);
  throttled_.clear();
}

void Receiver::set_throttle(Peer& peer, bool on) {
  peer.asked_to_throttle = on;
  sender_.tell(peer, Kind::kThrottle, ++throttle_number_, on ? 1 : 0);
}

// If the message has matched, the sender hears of that instead.
void Receiver::on_cancel(Peer& peer, const wire::LongHeader& header) {
  const std::uint64_t number = header.lead.number();
  if (const auto early = peer.early.find(number); early != peer.early.end()) {
    early->withdrawn = true;
  } else if (Arrival* arrival = matcher_.find(header.envelope, peer.rank, number)) {
    matcher_.remove(*arrival);
    discard(peer, *arrival);
  } else {
    return;
  }
  sender_.tell(peer, Kind::kCancelled, number, 0);
}

}  // namespace fairlead
