#include "engine/hang_watch.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <utility>

#include "base/error.h"
#include "base/words.h"
#include "engine/phrases.h"
#include "engine/stamp.h"

namespace fairlead {
namespace {

constexpr std::size_t kMostLines = 16;
constexpr std::size_t kMostNearMisses = 3;
/// A longer time between two looks was spent computing.
constexpr Seconds kLongestGap{0.25};

/// What alone keeps the message from matching; null if there is more than one thing.
const char* sole_difference(const Envelope& pattern, const Envelope& message) {
  const bool context = pattern.context != message.context;
  const bool source = pattern.source != kAny && pattern.source != message.source;
  const bool tag = pattern.tag != kAny && pattern.tag != message.tag;
  if (channel_of(pattern.context) != channel_of(message.context) || context + source + tag != 1) return nullptr;
  if (tag && channel_of(message.context) != Channel::kPointToPoint) return "call";
  return context ? "communicator" : source ? "source" : "tag";
}

std::string shortest(double number) {
  std::array<char, 32> digits{};
  return {digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), number).ptr};
}

}  // namespace

void HangWatch::look(std::uint64_t work) {
  const Clock::time_point now = config_.clock();
  const Seconds gap = now - std::exchange(last_look_, now);
  if (std::exchange(work_, work) != work) {
    waited_ = {};
    probed_.reset();
    return;
  }
  if (waited_ >= config_.hang_time) return;
  const Seconds halfway = config_.hang_time / 2;
  const bool was_early = waited_ < halfway;
  waited_ += std::min(gap, kLongestGap);
  if (waited_ >= config_.hang_time) return warn(account());
  // A probe that is not repeated in the second half of the wait is no part of it.
  if (was_early && waited_ >= halfway) probed_.reset();
}

std::string HangWatch::account() const {
  std::vector<const Receive*> posted = matcher_.posted();
  std::ranges::sort(posted, {}, &Receive::posting_order);
  const std::size_t unlisted = posted.size() - std::min(posted.size(), kMostLines);
  posted.resize(posted.size() - unlisted);

  Lines lines;
  if (probed_) add_wanted(lines, "probing for", *probed_);
  for (int rank = 0; rank < config_.ranks(); ++rank) {
    if (const Peer* peer = directory_.find(rank)) add_transfers(lines, *peer);
  }
  for (const Receive* receive : posted) add_wanted(lines, "to receive", receive->envelope);
  if (lines.empty()) lines.emplace_back("in a call that the host MPI carries; Fairlead has nothing under way");
  if (const std::size_t more = unlisted + lines.size() - std::min(lines.size(), kMostLines); more != 0) {
    lines.resize(kMostLines);
    lines.push_back(concat("and for ", more, " more"));
  }
  return concat("no message has moved for ", shortest(config_.hang_time.count()), " s. It waits\n  ",
                join(lines, "\n  "));
}

void HangWatch::add_wanted(Lines& lines, std::string_view verb, const Envelope& pattern) const {
  if (is_stamp(pattern)) {
    return lines.push_back(concat("for the checksum of a message from rank ", pattern.source,
                                  ", which that rank sends in its next MPI call", describe_links(pattern.source)));
  }
  std::string line =
      concat(verb, " a message from ", describe_source(pattern), " ", describe_envelope(config_, pattern));
  if (const int rank = config_.identify(pattern).world_rank; rank >= 0) line += describe_links(rank);
  std::size_t near_misses = 0;
  for (const Arrival& arrival : matcher_.unexpected()) {
    const char* difference = sole_difference(pattern, arrival.envelope);
    if (difference == nullptr || ++near_misses > kMostNearMisses) continue;
    line += concat("\n    unmatched, with another ", difference, ": ", arrival.bytes, " bytes from ",
                   describe_source(arrival.envelope), " ", describe_envelope(config_, arrival.envelope));
  }
  if (near_misses > kMostNearMisses) line += concat("\n    and ", near_misses - kMostNearMisses, " more as close");
  lines.push_back(std::move(line));
}

void HangWatch::add_transfers(Lines& lines, const Peer& peer) const {
  const auto add_send = [&](const Operation& send) { lines.push_back(describe_send(static_cast<const Send&>(send))); };
  std::ranges::for_each(peer.queued, add_send);
  for (const Operation& send : peer.awaiting) {
    if (static_cast<const Send&>(send).phase == Send::Phase::kAwaiting) add_send(send);
  }
  for (const Peer::Lane& lane : peer.lanes) std::ranges::for_each(lane.streams, add_send);
  for (const Operation& operation : peer.receiving) {
    const auto& receive = static_cast<const Receive&>(operation);
    lines.push_back(concat("for the last ", receive.expected - receive.moved, " of ", receive.expected, " bytes from ",
                           describe_source(receive.found), " ", describe_envelope(config_, receive.found),
                           describe_links(peer.rank)));
  }
  if (!peer.early.empty()) {
    lines.push_back(concat("for a message from rank ", peer.rank, " that ", peer.early.size(),
                           " later ones have overtaken", describe_links(peer.rank)));
  }
}

std::string HangWatch::describe_send(const Send& send) const {
  const std::string what = concat("to send ", send.buffer.bytes, " bytes to rank ", send.peer, " ",
                                  describe_envelope(config_, send.envelope));
  if (send.phase == Send::Phase::kQueued) return concat(what, ", which has not left yet", describe_links(send.peer));
  // An offered send that has moved awaits only a receipt. Any other that awaits is synchronous.
  const bool was_granted = waits_for_receiver(send.route.protocol) && send.moved != 0;
  const bool is_unmatched = send.phase == Send::Phase::kAwaiting && !was_granted;
  return concat(what, ", by ", describe_route(rails_, send.route), ": ",
                is_unmatched ? "no receive has taken it" : "that rank has not taken all of it");
}

std::string HangWatch::describe_links(int rank) const {
  const Peer* peer = directory_.find(rank);
  if (peer == nullptr) return "; nothing has passed between the two yet";
  std::vector<std::string> links;
  for (std::size_t rail = 0; rail < peer->lanes.size(); ++rail) {
    if (peer->lanes[rail].connection == nullptr && (peer->bond == nullptr || !peer->bond->links[rail].was_up)) continue;
    links.push_back(concat(rails_[rail].describe(), peer->is_up(rail) ? "" : " is down"));
  }
  return links.empty() ? "; no link is up yet" : concat("; links: ", join(links, ", "));
}

std::string HangWatch::describe_source(const Envelope& envelope) const {
  if (envelope.source == kAny) return "any rank";
  const int rank = config_.identify(envelope).world_rank;
  if (rank < 0) return concat("member ", envelope.source);
  return rank == envelope.source ? concat("rank ", rank) : concat("rank ", rank, " (member ", envelope.source, ")");
}

}  // namespace fairlead
