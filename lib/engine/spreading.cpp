// The sender's part in a spread offer, whose receiver reads or asks for the payload in pieces.

#include <algorithm>
#include <bit>

#include "engine/sender.h"
#include "engine/shares.h"

namespace fairlead {

using wire::Kind;

bool Sender::offer_spread(Peer& peer, Send& send) {
  send.announced_by = peer.routes->quickest_rail();
  if (send.spread == nullptr) expose_shares(peer, send);
  const bool timed = stopwatch_.is_timing(Stopwatch::kSending, peer.rank, send.number);
  const wire::LongHeader header{
      {Kind::kSpread, send.number, timed, is_on_gpu(send.buffer)}, send.envelope, send.buffer.bytes};

  // Every rail is listed, but a key only if it fits.
  std::size_t room = largest_payload(rails_[send.announced_by].info.max_fragment);
  room -= send.spread->shares.size() * encoded_bytes({});
  shares_.clear();
  for (const auto& [rail, exposure] : send.spread->shares) {
    Share share{rail, {}, (send.route.rails() >> rail & 1) == 0};
    if (exposure) share.key = {static_cast<const std::byte*>(exposure->key), exposure->key_bytes};
    if (encoded_bytes(share) - encoded_bytes({}) > room) share.key = {};
    room -= encoded_bytes(share) - encoded_bytes({});
    append_share(shares_, share);
  }
  return emit(peer, send.announced_by, header, Buffer::of(shares_.data(), shares_.size()), 0, shares_.size());
}

void Sender::expose_shares(const Peer& peer, Send& send) {
  Spread& spread = spreads_.take();
  send.spread = &spread;
  spread.shares.clear();
  spread.granted_bytes = 0;
  const Buffer& buffer = send.buffer;
  const auto share = [&](Rail& rail) {
    fairlead_exposure exposure{};
    const bool exposed = buffer.bytes != 0 && buffer.layout == nullptr && rail.can_read(buffer.memory) &&
                         rail.table.expose(rail.handle, buffer.base, buffer.bytes, buffer.memory, &exposure) != 0;
    spread.shares.emplace_back(rail.index, exposed ? std::optional(exposure) : std::nullopt);
    rails_.heat(rail);
  };
  for (std::uint32_t left = send.route.rails(); left != 0; left &= left - 1) share(rails_[std::countr_zero(left)]);

  // Only a read tells whether a rail that only reads joins two ranks' devices. Until one has, its like are spares.
  const std::uint8_t first = send.route.rail;
  if (!spread.shares.front().second || rails_[first].carries() || peer.lanes[first].was_read) return;
  const std::uint32_t others = peer.reach.rails & ~peer.reach.refusing_reads & ~send.route.rails();
  for (std::uint32_t left = others; left != 0; left &= left - 1) {
    if (Rail& rail = rails_[std::countr_zero(left)]; !rail.carries()) share(rail);
  }
}

// The message counts for the next rail that it can be read on.
void Sender::hear_refusal(Peer& peer, std::uint64_t number, std::uint8_t rail) {
  directory_.refuse_reads(peer, rail);
  const auto found = peer.awaiting.find(number);
  if (found == peer.awaiting.end()) return;
  auto& send = static_cast<Send&>(*found);
  if (send.spread == nullptr || send.route.rail != rail) return;
  for (const auto& [other, exposure] : send.spread->shares) {
    if (!exposure || (peer.reach.refusing_reads >> other & 1) != 0) continue;
    send.route.rail = other;
    return;
  }
}

bool Sender::hear(Peer& peer, const wire::PieceHeader& piece) {
  const bool names_a_rail = piece.rail < rails_.size();
  if (piece.lead.kind() == Kind::kTally) {
    if (!names_a_rail) return false;
    rails_[piece.rail].sent_by(Protocol::kStripe).bytes += piece.bytes;
    peer.lanes[piece.rail].reported_bytes += piece.bytes;
    return true;
  }
  if (piece.lead.kind() == Kind::kRefusal) {
    if (!names_a_rail || peer.routes == nullptr) return false;
    hear_refusal(peer, piece.lead.number(), static_cast<std::uint8_t>(piece.rail));
    return true;
  }
  const auto found = peer.awaiting.find(piece.lead.number());
  if (found == peer.awaiting.end() || (!names_a_rail && piece.rail != wire::kNoRail)) return false;
  auto& send = static_cast<Send&>(*found);
  const std::size_t size = send.buffer.bytes;
  if (send.spread == nullptr || piece.bytes == 0 || piece.offset > size || piece.bytes > size - piece.offset) {
    return false;
  }

  const bool is_fit = names_a_rail && rails_[piece.rail].carries() && peer.is_up(piece.rail);
  Rail& rail = rails_[is_fit ? piece.rail : peer.routes->bulk_rail()];
  rails_.heat(rail);
  Spread& spread = *send.spread;
  ++spread.portions;
  spread.granted_bytes += piece.bytes;
  spread.granted_rail = rail.index;
  if (is_reported(send.envelope)) {
    const Protocol protocol = send.route.protocol == Protocol::kStripe ? Protocol::kStripe : Protocol::kCopy;
    rail.sent_by(protocol, is_on_gpu(send.buffer)).bytes += piece.bytes;
    peer.lanes[rail.index].reported_bytes += piece.bytes;
  }
  peer.lanes[rail.index].portions.push_back({&send, piece.offset, piece.offset + piece.bytes});
  stager_.expect(send, piece.offset, piece.offset + piece.bytes);
  backlog(peer);
  return true;
}

bool Sender::pump_portions(Peer& peer, std::uint8_t rail) {
  for (auto& portions = peer.lanes[rail].portions; !portions.empty(); portions.pop_front()) {
    auto& [send, offset, end] = portions.front();
    const Route route{rail, Protocol::kCopy, largest_payload(rails_[rail].info.max_fragment)};
    if (!push_range(peer, *send, route, offset, end)) return false;
    --send->spread->portions;
  }
  return true;
}

// What was asked for in fragments has been counted, and the receiver tallies the reads of a stripe.
void Sender::end_spread(Send& send) {
  Spread& spread = *std::exchange(send.spread, nullptr);
  for (const auto& [rail, exposure] : spread.shares) {
    if (exposure) rails_[rail].table.withdraw(rails_[rail].handle, exposure->handle);
  }
  spreads_.give_back(spread);
  if (send.cancelled) return;
  const std::size_t read = send.wanted - std::min(send.wanted, spread.granted_bytes);
  if (read != 0) directory_[send.peer].lanes[send.route.rail].was_read = true;
  Peer& peer = directory_[send.peer];
  if (send.route.protocol == Protocol::kStripe) return count_part(peer, send.route, send.envelope, send.wanted, 0);
  const bool was_copied = read == 0 && spread.granted_bytes != 0;
  count_part(peer, was_copied ? Route{spread.granted_rail, Protocol::kCopy} : send.route, send.envelope, send.wanted,
             read, was_copied && is_on_gpu(send.buffer));
}

}  // namespace fairlead
