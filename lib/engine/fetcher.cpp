#include "engine/fetcher.h"

#include <algorithm>

#include "engine/shares.h"
#include "select/pricing.h"

namespace fairlead {
namespace {

constexpr std::size_t kGrain = 4 << 10;
constexpr std::size_t kLeastPiece = 16 << 10;
constexpr std::size_t kMostPieceBytes = 16 << 20;
constexpr unsigned kMostPiecesOwed = 16;

/// A rail's last piece is how far it can overrun the others, so in a stripe it is short. Alone, it only has to end well
/// before the rail would be thought silent.
struct PieceSize {
  Seconds time;
  std::size_t at_least;
};
constexpr PieceSize kInStripe{Seconds(2e-3), 128 << 10};
constexpr PieceSize kAlone{Seconds(50e-3), 1 << 20};

std::size_t unasked_bytes(const Fetch& fetch) {
  std::size_t bytes = 0;
  for (const Fetch::Span& span : fetch.unasked) bytes += span.bytes;
  return bytes;
}

}  // namespace

void Fetcher::start(Peer& peer, Receive& receive, std::span<const std::byte> shares) {
  Fetch& fetch = fetches_.take();
  receive.fetch = &fetch;
  fetch.receive = &receive;
  fetch.shares.assign(shares.begin(), shares.end());
  fetch.unasked = {{0, receive.expected}};
  fetch.goes_as_offered = true;
  if (peer.has_answered || !peer.greeted) return begin(peer, fetch);
  held_.emplace_back(&peer, &fetch);
}

void Fetcher::start_the_held() {
  for (const auto& [peer, fetch] : std::exchange(held_, {})) {
    if (peer->has_answered) {
      begin(*peer, *fetch);
    } else {
      held_.emplace_back(peer, fetch);
    }
  }
}

void Fetcher::begin(Peer& peer, Fetch& fetch) {
  choose_sources(peer, fetch);
  peer.fetches.push_back(fetch);
  schedule(peer);
}

void Fetcher::choose_sources(Peer& peer, Fetch& fetch) {
  const Shares shares = decode_shares(fetch.shares).value_or(Shares{});
  fetch.is_stripe = std::ranges::count(shares, false, &Share::is_spare) > 1;
  fetch.sources.clear();
  for (const Share& share : shares) {
    for (std::size_t rail = 0; rail < peer.lanes.size(); ++rail) {
      if (peer.lanes[rail].peers_rail != share.rail || !peer.is_up(rail) || !rails_[rail].moves_pieces()) continue;
      fetch.sources.push_back({static_cast<std::uint8_t>(rail), share.rail, share.key, share.is_spare});
      Pace& pace = peer.lanes[rail].pace;
      if (!pace.is_known()) pace.assume(router_.bytes_per_second(peer.reach.on_node, rails_[rail]));
      break;
    }
  }

  const Receive& receive = *fetch.receive;
  const auto reads_in_place = [&](const Source& source) {
    const Buffer& buffer = receive.buffer;
    return !source.key.empty() && buffer.layout == nullptr && receive.consumer == nullptr &&
           rails_[source.rail].can_read(buffer.memory);
  };
  const bool in_chunks = receive.lands_on_gpu() && std::ranges::none_of(fetch.sources, reads_in_place);
  for (Source& source : fetch.sources) {
    const Rail& rail = rails_[source.rail];
    const auto kind = rail.can_read(FAIRLEAD_MEMORY_GPU) ? FAIRLEAD_MEMORY_GPU : FAIRLEAD_MEMORY_HOST;
    if (in_chunks && rail.can_read(kind)) {
      source.by_way_of = kind;
    } else if (!reads_in_place(source)) {
      source.key = {};
    }
  }
}

// Fragments for a GPU have to be staged, so they are asked for only when nothing can be read.
bool Fetcher::is_usable(const Peer& peer, const Fetch& fetch, const Source& source) const {
  const auto is_read = [&](const Source& one) { return peer.is_up(one.rail) && !one.key.empty(); };
  if (is_read(source)) return true;
  return peer.is_up(source.rail) && rails_[source.rail].carries() &&
         !(fetch.receive->lands_on_gpu() && std::ranges::any_of(fetch.sources, is_read));
}

void Fetcher::schedule(Peer& peer) {
  while (!peer.fetches.empty() && ask_for_more(peer, peer.fetches.front())) {
    if (peer.fetches.front().unasked.empty()) peer.fetches.pop_front();
  }
}

// False if it has to wait for some piece to end.
bool Fetcher::ask_for_more(Peer& peer, Fetch& fetch) {
  boost::container::small_vector<Source*, 4> usable;
  for (Source& source : fetch.sources) {
    if (is_usable(peer, fetch, source) && (!source.is_spare || usable.empty())) usable.push_back(&source);
  }
  if (!usable.empty()) {
    const auto [source, bytes] = choose(peer, fetch, {usable.data(), usable.size()});
    if (source != nullptr) ask(peer, fetch, source, bytes);
    return source != nullptr;
  }
  ask(peer, fetch, nullptr, fetch.unasked.back().bytes);
  return true;
}

std::size_t Fetcher::largest_piece(const Pace& pace, const Fetch& fetch, const Source& source) const {
  if (source.by_way_of && !source.key.empty()) return staging_chunk(fetch.receive->expected);
  if (!fetch.is_stripe && !rails_[source.rail].is_guarded()) return SIZE_MAX / 4;
  const auto [time, at_least] = fetch.is_stripe ? kInStripe : kAlone;
  if (!pace.is_measured()) return at_least;
  const double bytes = std::min<double>(pace.bytes_per_second() * time.count(), kMostPieceBytes);
  return std::max(static_cast<std::size_t>(bytes), at_least);
}

// A rail's share is what it could bring, beyond what it owes, by the time that all rails together would finish.
Fetcher::Choice Fetcher::choose(Peer& peer, Fetch& fetch, std::span<Source* const> usable) const {
  const auto pace_of = [&](const Source* source) -> const Pace& { return peer.lanes[source->rail].pace; };
  const auto has_room = [&](const Source* source) {
    const Pace& pace = pace_of(source);
    return pace.owed_pieces() < kMostPiecesOwed && pace.owed_bytes() < 2 * largest_piece(pace, fetch, *source);
  };
  const auto left = static_cast<double>(unasked_bytes(fetch));
  double bytes = left;
  double rate = 0;
  for (const Source* source : usable) {
    bytes += static_cast<double>(pace_of(source).owed_bytes());
    rate += pace_of(source).bytes_per_second();
  }

  Source* best = nullptr;
  double share = kLeastPiece;
  for (Source* source : usable) {
    const Pace& pace = pace_of(source);
    const double its = pace.bytes_per_second() / rate * bytes - static_cast<double>(pace.owed_bytes());
    if (its < share || !has_room(source)) continue;
    best = source;
    share = its;
  }
  if (best == nullptr) {
    best = std::ranges::min(usable, {}, [&](const Source* source) {
      return (static_cast<double>(pace_of(source).owed_bytes()) + left) / pace_of(source).bytes_per_second();
    });
    if (!has_room(best)) return {};
    share = left;
  }
  const std::size_t span = fetch.unasked.back().bytes;
  const std::size_t wanted = std::min(static_cast<std::size_t>(share), largest_piece(pace_of(best), fetch, *best));
  return {best, wanted + kLeastPiece > span ? span : wanted / kGrain * kGrain};
}

void Fetcher::ask(Peer& peer, Fetch& fetch, Source* source, std::size_t bytes) {
  Fetch::Span& span = fetch.unasked.back();
  Chunk* chunk = nullptr;
  if (source != nullptr && source->by_way_of && !source->key.empty()) {
    chunk = stager_.open(*fetch.receive, span.offset, bytes, *source->by_way_of);
    if (chunk == nullptr) {
      source->key = {};
      return;
    }
  }
  Fetch::Piece& piece = pieces_.take();
  piece.chunk = chunk;
  piece.offset = span.offset;
  piece.bytes = bytes;
  piece.fetch = &fetch;
  piece.source = source;
  piece.is_read = source != nullptr && !source->key.empty();
  piece.landed = 0;
  fetch.pieces.push_back(piece);
  span = {span.offset + bytes, span.bytes - bytes};
  if (span.bytes == 0) fetch.unasked.pop_back();

  const Receive& receive = *fetch.receive;
  if (source != nullptr) {
    source->was_asked = true;
    peer.lanes[source->rail].pace.start(bytes, config_.clock());
    rails_.heat(rails_[source->rail]);
  }
  if (!piece.is_read) {
    fetch.goes_as_offered = false;
    const std::uint8_t rail = source != nullptr ? source->senders_rail : wire::kNoRail;
    return sender_.tell(peer, wire::PieceHeader{{wire::Kind::kGrantPiece, receive.number}, piece.offset, bytes, rail});
  }
  const Rail& rail = rails_[source->rail];
  ++reads_;
  if (rail.is_guarded()) ++peer.bond->links[rail.index].reads;
  const Buffer into = chunk != nullptr ? chunk->memory.buffer() : receive.buffer.part(piece.offset, bytes);
  rail.table.read(peer.lanes[rail.index].connection, source->key.data(), source->key.size(), piece.offset, into.base,
                  bytes, into.memory, &piece);
}

Fetch::Piece* Fetcher::piece_for(Receive& receive, std::size_t offset, std::size_t bytes) {
  for (Fetch::Piece& piece : receive.fetch->pieces) {
    if (piece.is_read || piece.offset + piece.landed != offset) continue;
    return bytes <= piece.bytes - piece.landed ? &piece : nullptr;
  }
  return nullptr;
}

void Fetcher::on_landed(Peer& peer, Fetch::Piece& piece, std::size_t bytes) {
  piece.landed += bytes;
  if (piece.landed == piece.bytes) retire(peer, piece, true);
}

void Fetcher::on_read_done(Peer& peer, Fetch::Piece& piece, bool succeeded) {
  Fetch& fetch = *piece.fetch;
  Source& source = *piece.source;
  --reads_;
  if (rails_[source.rail].is_guarded()) {
    Link& link = peer.bond->links[source.rail];
    --link.reads;
    link.read_ended = true;
    link.answered |= succeeded && link.state == Link::State::kUp;
  }
  const bool was_for_gpu = is_on_gpu(piece.chunk != nullptr ? piece.chunk->memory.buffer() : fetch.receive->buffer);
  if (piece.chunk != nullptr) succeeded ? stager_.deliver(*piece.chunk) : stager_.drop(*piece.chunk);
  if (succeeded) {
    source.bytes_read += piece.bytes;
  } else {
    if (!source.key.empty() && !rails_[source.rail].carries()) {
      sender_.tell(peer, wire::PieceHeader{{wire::Kind::kRefusal, fetch.receive->number}, 0, 0, source.senders_rail});
    }
    // An adapter that cannot register this GPU's memory can still read into the host's.
    if (was_for_gpu && rails_[source.rail].carries() && rails_[source.rail].can_read(FAIRLEAD_MEMORY_HOST)) {
      source.by_way_of = FAIRLEAD_MEMORY_HOST;
    } else {
      source.key = {};
    }
    if (fetch.unasked.empty()) peer.fetches.push_front(fetch);
    fetch.unasked.push_back(piece);
  }
  retire(peer, piece, succeeded);
}

void Fetcher::retire(Peer& peer, Fetch::Piece& piece, bool succeeded) {
  if (piece.source != nullptr) peer.lanes[piece.source->rail].pace.end(piece.bytes, config_.clock(), succeeded);
  piece.fetch->pieces.erase(piece.fetch->pieces.iterator_to(piece));
  pieces_.give_back(piece);
  schedule(peer);
}

bool Fetcher::end(Peer& peer, Receive& receive) {
  Fetch& fetch = *std::exchange(receive.fetch, nullptr);
  for (const Source& source : fetch.sources) {
    if (!source.was_asked && is_usable(peer, fetch, source)) peer.lanes[source.rail].pace.pass_over();
    // Only the receiver knows how the reads of a stripe fell, but the report counts what each rank sent.
    if (!fetch.is_stripe || source.bytes_read == 0 || !is_reported(receive.found)) continue;
    sender_.tell(peer,
                 wire::PieceHeader{{wire::Kind::kTally, receive.number}, 0, source.bytes_read, source.senders_rail});
  }
  fetches_.give_back(fetch);
  return fetch.goes_as_offered;
}

}  // namespace fairlead
