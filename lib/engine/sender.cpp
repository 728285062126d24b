#include "engine/sender.h"

#include <algorithm>
#include <utility>

#include "engine/monitor.h"

namespace fairlead {

using wire::Kind;
using Phase = Send::Phase;

namespace {

/// One large send in this many is timed. It is prime, so as not to keep step with a program's loop.
constexpr unsigned kSendsPerTimed = 7;

Peer::Control request_to_cancel(const Send& send) {
  return {{{Kind::kCancel, send.number}, send.envelope}, send.announced_by};
}

/// A network may hold fragments back until this rank's next MPI call, which can be hours away. So a granted send over
/// it marks its data synchronous, and ends only when the receiver has it all. So does one that may yet be read.
bool needs_receipt(const Send& send, const Rails& rails) {
  const Rail& rail = rails[send.route.rail];
  return send.phase == Phase::kStreaming && (rail.pipe.has_value() || rail.is_guarded() || send.exposed);
}

}  // namespace

// Staging a large message would cost more than waiting for the peer's other rails, and may not even be allowed.
bool Sender::waits_for_more_rails(const Peer& peer, const Send& send) const {
  if (directory_.is_settled(peer) && !Monitor::is_proving(peer)) return false;
  const std::size_t buffered = Router::situation(peer.reach.on_node, FAIRLEAD_MEMORY_GPU, true).buffered_bytes;
  return !stager_.may_stage(send) || (send.buffer.bytes > buffered && !directory_.is_settled(peer));
}

void Sender::start(Peer& peer, Send& send, const Route* route) {
  send.continuation = nullptr;
  send.done = send.cancelled = send.matched = send.cancelling = send.exposed = false;
  send.peer = peer.rank;
  send.moved = 0;
  send.wanted = send.buffer.bytes;
  send.phase = Phase::kQueued;
  send.route = route != nullptr ? *route : Route{};
  peer.queued.push_back(send);
  if (pump(peer)) return;
  backlog(peer);
  if (is_on_gpu(send.buffer)) fetch_early(peer, send);
}

// Otherwise each small message in a queue would start its copy only once the one before it had left.
void Sender::fetch_early(const Peer& peer, Send& send) {
  if (send.phase != Phase::kQueued || peer.routes == nullptr || !directory_.is_settled(peer)) return;
  const Route& route = send.route == Route{} ? peer.routes->choose(send.buffer) : send.route;
  if (!waits_for_receiver(route.protocol)) stager_.expect(send, 0, send.buffer.bytes);
}

void Sender::backlog(Peer& peer) {
  if (peer.backlogged) return;
  peer.backlogged = true;
  backlog_.push_back(&peer);
}

bool Sender::pump_backlog() {
  const std::uint64_t before = fragments_;
  std::erase_if(backlog_, [this](Peer* peer) {
    peer->backlogged = !pump(*peer);
    return !peer->backlogged;
  });
  return fragments_ != before;
}

// Each of the pumps returns whether it has emptied its queue.
bool Sender::pump(Peer& peer) {
  if (peer.routes == nullptr) return false;
  while (!peer.controls.empty() && emit(peer, peer.controls.front())) peer.controls.pop_front();
  bool emptied = pump_queued(peer) && peer.controls.empty();
  std::uint8_t rail = 0;
  for (Peer::Lane& lane : peer.lanes) {
    emptied &= pump_streams(peer, lane);
    if (!lane.portions.empty()) emptied &= pump_portions(peer, rail);
    ++rail;
  }
  return emptied;
}

bool Sender::pump_queued(Peer& peer) {
  while (!peer.queued.empty()) {
    auto& send = static_cast<Send&>(peer.queued.front());
    if (send.phase == Phase::kQueued && !announce(peer, send)) return false;
    const bool offered = waits_for_receiver(send.route.protocol);
    if (!offered && !push_data(peer, send)) return false;
    peer.queued.pop_front();
    if (offered || (send.synchronous && !send.matched)) {
      send.phase = Phase::kAwaiting;
      if (send.cancelling) peer.controls.push_back(request_to_cancel(send));
    } else {
      finish(send);
    }
  }
  return true;
}

bool Sender::pump_streams(Peer& peer, Peer::Lane& lane) {
  while (!lane.streams.empty()) {
    auto& send = static_cast<Send&>(lane.streams.front());
    if (!push_data(peer, send)) return false;
    lane.streams.pop_front();
    if (needs_receipt(send, rails_)) {
      send.phase = Phase::kAwaiting;
      peer.awaiting.insert(send);
    } else {
      finish(send);
    }
  }
  return true;
}

inline bool Sender::push_first(Peer& peer, Send& send, const Buffer& payload) {
  const Route& route = send.route;
  const std::size_t first = std::min<std::size_t>(payload.bytes, route.fragment_bytes);
  const bool whole = route.protocol == Protocol::kInline;
  const wire::Lead lead(whole ? Kind::kInline : Kind::kEager, send.number, send.synchronous, is_on_gpu(send.buffer));
  if (!(whole ? emit(peer, route.rail, wire::ShortHeader{lead, send.envelope}, payload, 0, first)
              : emit(peer, route.rail, wire::LongHeader{lead, send.envelope, payload.bytes}, payload, 0, first))) {
    return false;
  }
  send.moved = first;
  return true;
}

// Sends the first fragment. Only then does the message get its number, so until then it can be taken back.
bool Sender::announce(Peer& peer, Send& send) {
  Route& route = send.route;
  if (route == Route{}) {
    if (is_on_gpu(send.buffer) && waits_for_more_rails(peer, send)) return false;
    route = peer.routes->choose(send.buffer);
    if (send.buffer.bytes > kEagerLimit && peer.routes->is_contested()) consider_timing(peer, send);
  }
  if (peer.throttled && !waits_for_receiver(route.protocol)) route.protocol = Protocol::kCopy;
  send.number = peer.next_out;
  send.announced_by = route.rail;
  rails_.heat(rails_[route.rail]);

  if (waits_for_receiver(route.protocol)) {
    if (!offer(peer, send)) return false;
  } else if (!is_on_gpu(send.buffer)) {
    if (!push_first(peer, send, send.buffer)) return false;
  } else {
    const Buffer staged = stager_.readable(send, 0, send.buffer.bytes);
    if (staged.bytes != send.buffer.bytes || !push_first(peer, send, staged)) return false;
    if (send.moved == staged.bytes) stager_.release(send, 0);
  }
  ++peer.next_out;
  send.phase = Phase::kPushing;
  if (send.synchronous || waits_for_receiver(route.protocol)) peer.awaiting.push_back(send);
  return true;
}

// The time of a send that is packed, staged or behind others is not the path's alone.
void Sender::consider_timing(Peer& peer, Send& send) {
  if (++peer.untimed < kSendsPerTimed || stopwatch_.is_running(Stopwatch::kSending)) return;
  const bool is_first = peer.awaiting.empty() && peer.lanes[send.route.rail].streams.empty();
  if (!is_first || send.buffer.layout != nullptr || send.buffer.memory != FAIRLEAD_MEMORY_HOST) return;
  timed_ = {peer.reach, send.route, send.buffer.bytes};
  if (!router_.plan_timing(timed_, std::exchange(peer.untimed, 0))) return;
  send.route = timed_.route;
  stopwatch_.start(Stopwatch::kSending, peer.rank, peer.next_out);
}

void Sender::hear_time(const Peer& peer, const wire::LongHeader& answer) {
  if (!stopwatch_.is_timing(Stopwatch::kSending, peer.rank, answer.lead.number())) return;
  stopwatch_.stop(Stopwatch::kSending);
  const Seconds time = std::chrono::duration<double, std::nano>(answer.value);
  const bool tells = answer.value != 0 && stopwatch_.was_attentive(Stopwatch::kSending, time);
  router_.observe(timed_, tells ? std::optional(time) : std::nullopt);
}

bool Sender::may_need_relief(const Peer& peer, const Send& send) const {
  const Rail& rail = rails_[send.route.rail];
  const Buffer& buffer = send.buffer;
  if (!send.nonblocking || buffer.bytes <= kEagerLimit || buffer.layout != nullptr || is_on_gpu(buffer)) return false;
  const bool reads = rail.can_read(buffer.memory) && (peer.reach.refusing_reads >> rail.index & 1) == 0;
  return reads && peer.reach.on_node && !rail.pipe && !rail.moves_pieces() && !router_.has_binding_routes();
}

bool Sender::offer(Peer& peer, Send& send) {
  const Rail& rail = rails_[send.route.rail];
  if (send.route.protocol != Protocol::kCopy && rail.moves_pieces()) return offer_spread(peer, send);
  const bool timed = stopwatch_.is_timing(Stopwatch::kSending, peer.rank, send.number);
  if (!send.exposed && (send.route.protocol == Protocol::kRead || (!timed && may_need_relief(peer, send)))) {
    if (send.route.protocol == Protocol::kCopy && peer.absences.expects_another())
      send.route.protocol = Protocol::kRead;
    const Buffer& buffer = send.buffer;
    send.exposed =
        buffer.bytes != 0 && rail.table.expose(rail.handle, buffer.base, buffer.bytes, buffer.memory, &send.exposure);
    if (send.exposed && sizeof(wire::LongHeader) + send.exposure.key_bytes > rail.info.max_fragment) withdraw(send);
    if (!send.exposed) send.route.protocol = Protocol::kCopy;
  }
  const Buffer key = send.exposed ? Buffer::of(send.exposure.key, send.exposure.key_bytes) : Buffer{};
  if (timed) timed_.route = send.route;
  const Kind kind = send.exposed && send.route.protocol == Protocol::kCopy ? Kind::kCopyOffer : Kind::kOffer;
  const wire::LongHeader header{{kind, send.number, timed, is_on_gpu(send.buffer)}, send.envelope, send.buffer.bytes};
  return emit(peer, rail.index, header, key, 0, key.bytes);
}

bool Sender::push_data(Peer& peer, Send& send) {
  return send.moved >= send.wanted || push_range(peer, send, send.route, send.moved, send.wanted);
}

// Moves `offset` as far as the connection and the stager allow, and returns whether that is the end.
bool Sender::push_range(Peer& peer, Send& send, const Route& route, std::size_t& offset, std::size_t end) {
  const wire::Lead lead(Kind::kData, send.number, needs_receipt(send, rails_));
  while (offset < end) {
    const std::size_t start = offset;
    const Buffer part = stager_.readable(send, start, end);
    if (part.bytes == 0) return false;
    for (std::size_t bytes = 0; offset < start + part.bytes; offset += bytes) {
      bytes = std::min<std::size_t>(start + part.bytes - offset, route.fragment_bytes);
      if (!emit(peer, route.rail, wire::DataHeader{lead, offset}, part, offset - start, bytes)) return false;
    }
    stager_.release(send, start);
  }
  return true;
}

void Sender::withdraw(Send& send) {
  if (!send.exposed) return;
  const Rail& rail = rails_[send.route.rail];
  rail.table.withdraw(rail.handle, send.exposure.handle);
  send.exposed = false;
}

void Sender::finish(Send& send) {
  withdraw(send);
  if (send.spread != nullptr) {
    end_spread(send);
  } else if (!send.cancelled) {
    const bool staged = is_on_gpu(send.buffer) && send.route.protocol != Protocol::kRead;
    count(directory_[send.peer], send.route, send.envelope, send.wanted, staged);
  }
  if (send.cancelled && stopwatch_.is_timing(Stopwatch::kSending, send.peer, send.number)) {
    stopwatch_.stop(Stopwatch::kSending);
  }
  send.phase = Phase::kEnded;
  stager_.finish(send);
}

bool Sender::emit(Peer& peer, const Peer::Control& control) {
  const bool any_rail = control.rail == wire::kNoRail;
  return emit(peer, any_rail ? peer.routes->quickest_rail() : control.rail, control.header, Buffer{}, 0, 0);
}

void Sender::tell(Peer& peer, const Peer::Control& control) {
  if (peer.routes != nullptr && emit(peer, control)) return;
  peer.controls.push_back(control);
  backlog(peer);
}

void Sender::cancel(Send& send) {
  if (send.done || send.cancelling) return;
  send.cancelling = true;
  Peer& peer = directory_[send.peer];
  if (send.phase == Phase::kQueued) {
    peer.queued.erase(peer.queued.iterator_to(send));
    send.cancelled = true;
    finish(send);
  } else if (send.phase == Phase::kAwaiting) {
    tell(peer, request_to_cancel(send));
  }
}

void Sender::grant(Peer& peer, Send& send) {
  if (send.route.protocol != Protocol::kCopy) withdraw(send);
  send.route.protocol = Protocol::kCopy;
  send.phase = Phase::kStreaming;
  peer.lanes[send.route.rail].streams.push_back(send);
  stager_.expect(send, 0, send.wanted);
  backlog(peer);
}

bool Sender::end_relieved(Peer& peer, std::uint64_t number) {
  for (Peer::Lane& lane : peer.lanes) {
    const auto found = std::ranges::find(lane.streams, number, &Operation::number);
    if (found == lane.streams.end()) continue;
    auto& send = static_cast<Send&>(*found);
    if (!send.exposed) return false;
    lane.streams.erase(found);
    peer.absences.note_relief();
    send.route.protocol = Protocol::kRead;
    finish(send);
    return true;
  }
  return false;
}

bool Sender::hear(Peer& peer, const wire::LongHeader& answer) {
  const Kind kind = answer.lead.kind();
  if (kind == Kind::kTook) {
    hear_time(peer, answer);
    return true;
  }
  if (kind == Kind::kThrottle) {
    if (answer.lead.number() > peer.throttle_heard) {
      peer.throttle_heard = answer.lead.number();
      peer.throttled = answer.value != 0;
    }
    return true;
  }

  const auto found = peer.awaiting.find(answer.lead.number());
  if (found == peer.awaiting.end()) {
    // A receiver that has read the whole message may get word of that out before its grant.
    if (kind == Kind::kGrant) return answer.lead.number() < peer.next_out;
    return kind == Kind::kMatched && end_relieved(peer, answer.lead.number());
  }
  auto& send = static_cast<Send&>(*found);
  const bool offered = waits_for_receiver(send.route.protocol);
  const bool sensible =
      kind == Kind::kMatched || (kind == Kind::kCancelled ? send.cancelling : offered && send.spread == nullptr);
  if (!sensible || answer.value > send.buffer.bytes || (send.spread != nullptr && send.spread->portions != 0))
    return false;
  peer.awaiting.erase(found);
  if (offered) send.wanted = answer.value;

  if (kind == Kind::kGrant || kind == Kind::kReadFailed) {
    if (kind == Kind::kReadFailed) directory_.refuse_reads(peer, send.route.rail);
    grant(peer, send);
  } else if (send.phase == Phase::kPushing) {
    send.matched = true;
  } else {
    if (send.exposed && send.route.protocol == Protocol::kCopy) peer.absences.note_whole_copy();
    send.cancelled = kind == Kind::kCancelled;
    finish(send);
  }
  return true;
}

}  // namespace fairlead
