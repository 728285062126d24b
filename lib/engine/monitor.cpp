#include "engine/monitor.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <span>
#include <utility>

#include "base/error.h"
#include "base/words.h"

namespace fairlead {
namespace {

using State = Link::State;

// A dead link is left after kOverdueTicks and kMostMissedRounds: about two seconds.
constexpr unsigned kOverdueTicks = 7;
constexpr unsigned kTicksPerRound = 3;
constexpr unsigned kMostMissedRounds = 4;
constexpr unsigned kMostRoundsWithoutARead = 30;
constexpr unsigned kProvingTicks = 10;
constexpr unsigned kTicksPerProbe = 10;
constexpr unsigned kTicksToConnect = 50;
constexpr unsigned kRecentTicks = 50;
constexpr unsigned kTicksBeforeKnocking = 20;
/// A peer is given up only if errors, no further apart than the first of these, go on for the second.
constexpr unsigned kTicksThatAnErrorCounts = 150;
constexpr unsigned kMostHopelessTicks = 200;
constexpr Seconds kSeldom{4e-3};

std::span<const std::uint8_t> rails_of(const Peer& peer) {
  static constexpr auto kAll = [] {
    std::array<std::uint8_t, FAIRLEAD_MAX_RAILS + 1> all{};
    std::iota(all.begin(), all.end(), 0);
    return all;
  }();
  return std::span(kAll).first(peer.bond->links.size());
}

bool is_suspect(const Link& link) {
  return (link.state == State::kUp && link.silent_ticks >= kOverdueTicks) ||
         (link.state == State::kTrying && link.silent_ticks >= kTicksToConnect);
}

bool leads_nowhere(const Bond& bond, const Link& link) {
  return !link.was_up && std::ranges::any_of(bond.links, &Link::was_up);
}

/// The wait doubles, up to three seconds; or to seven minutes for a link that probably leads nowhere.
void plan_retry(const Bond& bond, Link& link) {
  link.ticks_to_retry = 4U << std::min(link.retries++, leads_nowhere(bond, link) ? 10U : 3U);
}

}  // namespace

int Monitor::sweep(std::uint64_t arrived) {
  const std::vector<Peer*>& bonded = directory_.bonded();
  courier_.count_sweep();
  for (; admitted_ < bonded.size(); ++admitted_) admit(*bonded[admitted_]);
  for (Peer* peer : courier_.take_news()) heed_news(*peer);
  if (bonded.empty() && !herald_.is_listening()) return 0;
  const Clock::time_point now = config_.clock();
  is_swept_seldom_ = now - std::exchange(last_sweep_, now) > kSeldom;
  if (now - last_tick_ >= kTick) {
    last_tick_ = now;
    tick(arrived);
  }
  return std::exchange(changes_, 0);
}

void Monitor::admit(Peer& peer) {
  for (const std::uint8_t rail : rails_of(peer)) {
    if (peer.bond->links[rail].state != State::kTrying) continue;
    rails_.heat(rails_[rail]);
    courier_.ask(peer, rail);
  }
  rearrange(peer);
}

void Monitor::on_failure(std::uint8_t rail, int rank, const char* error) {
  for (Peer* peer : directory_.bonded()) {
    if ((rank != FAIRLEAD_ANY_PEER && rank != peer->rank) || peer->lanes[rail].connection == nullptr) continue;
    Link& link = peer->bond->links[rail];
    if (!std::exchange(link.is_broken, true)) link.cause = error;
    link.error_counts_until = ticks_ + kTicksThatAnErrorCounts;
    courier_.bring_news(*peer);
  }
}

void Monitor::heed_news(Peer& peer) {
  peer.bond->has_news = false;
  for (const std::uint8_t rail : rails_of(peer)) {
    Link& link = peer.bond->links[rail];
    if (link.is_broken) {
      close(peer, rail);
    } else if (link.state == State::kClosed && link.answers != 0) {
      reconnect(peer, rail);
    } else if (link.state == State::kTrying && link.answered) {
      link.state = State::kUp;
      link.was_up = true;
      link.silent_ticks = link.missed_rounds = link.retries = 0;
      link.error_counts_until = 0;
      rearrange(peer);
    }
  }
}

void Monitor::close(Peer& peer, std::uint8_t rail) {
  Link& link = peer.bond->links[rail];
  const bool was_in_use = link.state == State::kUp;
  rails_[rail].table.disconnect(std::exchange(peer.lanes[rail].connection, nullptr));
  link.state = State::kClosed;
  link.is_broken = link.has_asked = link.answered = link.status_due = false;
  link.answers = 0;
  plan_retry(*peer.bond, link);
  rearrange(peer);
  if (!was_in_use) return;
  ++link.failures;
  const bool has_another = link.carrier != wire::kNoRail;
  herald_.announce(
      rails_[rail].wire(),
      concat("the link from rank ", config_.rank, " to rank ", peer.rank, " over ", rails_[rail].describe(),
             " failed: ", link.cause, ". ",
             has_another ? concat("Going on over ", rails_[link.carrier].describe()) : "Waiting", " until it is back"));
}

void Monitor::reconnect(Peer& peer, std::uint8_t index) {
  Link& link = peer.bond->links[index];
  const Rail& rail = rails_[index];
  peer.lanes[index].connection = rail.table.connect(rail.handle, peer.rank, link.address.data(), link.address.size());
  if (peer.lanes[index].connection == nullptr) return plan_retry(*peer.bond, link);
  link.state = State::kTrying;
  link.answered = false;
  link.silent_ticks = link.missed_rounds = link.rounds_without_a_read = 0;
  courier_.ask(peer, index);
}

// Gives the peer the routes of the links that are up, and each of the others a carrier.
void Monitor::rearrange(Peer& peer) {
  Bond& bond = *peer.bond;
  ++changes_;
  std::uint32_t up = 0;
  std::uint8_t stand_in = wire::kNoRail;
  // One that is guarded itself is best, as its own silence would be noticed.
  const auto merit = [&](std::uint8_t rail) {
    return std::pair(rails_[rail].is_guarded(), rails_[rail].info.bytes_per_second);
  };
  for (const std::uint8_t rail : rails_of(peer)) {
    if (bond.links[rail].state != State::kUp) continue;
    up |= 1U << rail;
    if (rails_[rail].carries() && (stand_in == wire::kNoRail || merit(rail) > merit(stand_in))) stand_in = rail;
  }
  directory_.route(peer, up);
  for (const std::uint8_t rail : rails_of(peer)) {
    Link& link = bond.links[rail];
    if (link.state == State::kAbsent || !rails_[rail].is_guarded()) continue;
    const std::uint8_t carrier = link.state == State::kUp ? rail : stand_in;
    if (carrier != link.carrier) link.send_again_by(carrier);
  }
  courier_.catch_up(peer);
  if (std::ranges::count(bond.links, State::kTrying, &Link::state) == 0) bond.proving_ticks = 0;
}

void Monitor::tick(std::uint64_t arrived) {
  ++ticks_;
  stalled_ticks_ = std::exchange(arrived_, arrived) == arrived ? stalled_ticks_ + 1 : 0;
  if (Knocker* knocker = directory_.knocker()) knocker->poll();
  herald_.poll();
  for (Peer* peer : directory_.bonded()) tend(*peer);
  cool_idle_rails();
}

// A peer's next message is likely to come by its quickest rail, however long that has been idle.
void Monitor::cool_idle_rails() {
  for (const Peer* peer : directory_.bonded()) {
    if (peer->routes != nullptr) rails_.heat(rails_[peer->routes->quickest_rail()]);
  }
  rails_.cool_unused();
}

// Polling the host costs more than a message on a quick rail.
void Monitor::cool_early() {
  const auto is_watched = [&](const Peer* peer) {
    return peer->routes != nullptr && rails_[peer->routes->quickest_rail()].is_guarded();
  };
  if (std::ranges::none_of(directory_.bonded(), is_watched)) return;
  rails_.cool_unused();
  cool_idle_rails();
}

void Monitor::tend(Peer& peer) {
  Bond& bond = *peer.bond;
  if (bond.proving_ticks != 0 && ++bond.proving_ticks > kProvingTicks) bond.proving_ticks = 0;
  const std::uint64_t messages = peer.next_in + peer.next_out;
  bond.idle_ticks = std::exchange(bond.messages, messages) == messages ? bond.idle_ticks + 1 : 0;

  // A rank that is kept waiting checks its links unasked. Otherwise each rank in a chain would find the fault in turn.
  const std::optional<std::string> cut = why_cut(peer);
  const bool doubts = cut || (stalled_ticks_ == kOverdueTicks && bond.idle_ticks < kRecentTicks);
  for (const std::uint8_t rail : rails_of(peer)) {
    if (rails_[rail].is_guarded()) count_ticks(peer, rail, doubts);
  }
  const bool is_heard = bond.sweeps != bond.sweeps_judged;
  if (ticks_ % kTicksPerRound == 0) hold_round(peer, cut.has_value());
  courier_.catch_up(peer);

  const auto is_alive = [&](std::uint8_t rail) { return may_be_alive(peer, rail, cut.has_value()); };
  bond.hopeless_ticks = is_heard || std::ranges::any_of(rails_of(peer), is_alive) ? 0 : bond.hopeless_ticks + 1;
  if (bond.hopeless_ticks < kMostHopelessTicks) return;
  // A link whose errors stopped before the time was up may be back, with a peer that is too busy to say so.
  const std::uint64_t time_was_up = ticks_ - (bond.hopeless_ticks - kMostHopelessTicks);
  const auto may_be_back = [&](const Link& link) {
    return link.state == State::kTrying && !leads_nowhere(bond, link) &&
           link.error_counts_until < time_was_up + kTicksThatAnErrorCounts;
  };
  if (cut || std::ranges::none_of(bond.links, may_be_back)) give_up(peer, cut);
}

void Monitor::count_ticks(Peer& peer, std::uint8_t rail, bool doubts) {
  std::vector<Link>& links = peer.bond->links;
  Link& link = links[rail];
  if (!link.journal.empty()) ++link.unacknowledged_ticks;
  if (std::exchange(link.read_ended, false) || link.reads == 0) link.rounds_without_a_read = 0;
  const bool refused = std::exchange(link.refused, false);

  if (link.state == State::kClosed) {
    if (--link.ticks_to_retry == 0) reconnect(peer, rail);
  } else if (link.state == State::kTrying) {
    if (++link.silent_ticks % kTicksPerProbe == 0 && !is_suspect(link)) courier_.ask(peer, rail);
  } else if (link.state == State::kUp) {
    const auto is_carried = [&](const Link& one) { return one.carrier == rail && !one.journal.empty(); };
    const bool sends = refused || std::ranges::any_of(links, is_carried);
    if (std::exchange(link.answered, false) || (link.has_brought && (link.has_delivered || !sends))) {
      link.silent_ticks = link.missed_rounds = 0;
    } else {
      if (doubts) link.silent_ticks = std::max(link.silent_ticks, kOverdueTicks);
      link.silent_ticks = sends || link.reads != 0 || is_suspect(link) ? link.silent_ticks + 1 : 0;
    }
    if (link.silent_ticks == 0) link.has_brought = link.has_delivered = false;
  }
}

void Monitor::hold_round(Peer& peer, bool is_cut) {
  Bond& bond = *peer.bond;
  if (std::exchange(bond.sweeps_judged, bond.sweeps) != bond.sweeps) {
    bond.rounds_to_ask = bond.unanswered_asks = 0;
    for (const std::uint8_t rail : rails_of(peer)) judge(peer, rail);
  }
  if (!is_cut && std::ranges::none_of(bond.links, is_suspect)) return;
  if (bond.rounds_to_ask != 0) {
    --bond.rounds_to_ask;
    return;
  }
  // Questions to a peer that computes would fill its queues.
  bond.rounds_to_ask = (1U << std::min(bond.unanswered_asks++, 8U)) - 1;
  for (const std::uint8_t rail : rails_of(peer)) {
    if (peer.lanes[rail].connection != nullptr && rails_[rail].carries()) courier_.ask(peer, rail);
  }
}

// The peer has polled all its rails since the last round.
void Monitor::judge(Peer& peer, std::uint8_t rail) {
  Link& link = peer.bond->links[rail];
  if (is_suspect(link) && ++link.missed_rounds >= kMostMissedRounds) {
    link.cause = "it is silent, though the peer is heard elsewhere";
    close(peer, rail);
  } else if (link.state == State::kUp && link.reads != 0 && ++link.rounds_without_a_read >= kMostRoundsWithoutARead) {
    link.cause = "its reads do not end";
    close(peer, rail);
  }
}

std::optional<std::string> Monitor::why_cut(const Peer& peer) {
  Knocker* knocker = directory_.knocker();
  const auto is_long_silent = [](const Link& link) {
    return link.state == State::kUp && link.silent_ticks >= kTicksBeforeKnocking;
  };
  const bool is_uneasy =
      stalled_ticks_ >= kTicksBeforeKnocking || std::ranges::any_of(peer.bond->links, is_long_silent);
  if (knocker == nullptr || peer.reach.on_node || !is_uneasy) return std::nullopt;
  knocker->knock(config_.node_of[peer.rank]);
  return knocker->why_cut(config_.node_of[peer.rank]);
}

bool Monitor::may_be_alive(const Peer& peer, std::uint8_t index, bool is_cut) const {
  const Link& link = peer.bond->links[index];
  const Rail& rail = rails_[index];
  if (link.state == State::kAbsent || link.state == State::kClosed || !rail.carries()) return false;
  if (link.state == State::kUp) return !is_cut || !(rail.pipe || rail.info.rides_ip != 0);
  return !is_cut && !leads_nowhere(*peer.bond, link) && ticks_ >= link.error_counts_until;
}

void Monitor::give_up(const Peer& peer, const std::optional<std::string>& cut) const {
  std::vector<std::string> causes;
  for (const std::uint8_t rail : rails_of(peer)) {
    const Link& link = peer.bond->links[rail];
    if (link.state == State::kAbsent || !rails_[rail].carries()) continue;
    const bool is_known = link.state != State::kUp && !link.cause.empty();
    causes.push_back(concat(rails_[rail].describe(), ": ", is_known ? link.cause : "no answer"));
  }
  if (cut) {
    causes.push_back(*cut);
    config_.on_node_cut_off();
  }
  fatal(concat("no path is left from rank ", config_.rank, " to rank ", peer.rank, ". ", join(causes, "; ")));
}

std::vector<Failover> Monitor::failovers() const {
  std::vector<Failover> failovers;
  for (const Peer* peer : directory_.bonded()) {
    for (const std::uint8_t rail : rails_of(*peer)) {
      const Link& link = peer->bond->links[rail];
      if (link.failures == 0) continue;
      failovers.push_back({peer->rank, rails_[rail].transport, rails_[rail].info.device, link.cause, link.failures,
                           link.state == State::kUp});
    }
  }
  return failovers;
}

}  // namespace fairlead
