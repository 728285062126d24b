#include "engine/engine.h"

#include <bit>
#include <cstring>
#include <utility>

#include "base/error.h"
#include "engine/shares.h"

namespace fairlead {

using wire::Kind;
using wire::take_header;

Engine::Engine(EngineConfig config)
    : config_(std::move(config)),
      stopwatch_(config_),
      stager_(config_, completions_),
      rails_(config_, stager_.memory(), *this, config_.watcher != nullptr ? watched_events() : events()),
      router_(config_, rails_),
      directory_(config_, rails_, router_),
      courier_(rails_),
      herald_(config_),
      monitor_(config_, rails_, directory_, courier_, herald_),
      sender_(rails_, directory_, courier_, stager_, router_, stopwatch_),
      fetcher_(config_, rails_, router_, sender_, stager_),
      relief_(config_, router_),
      receiver_(config_.unexpected_budget, rails_, directory_, sender_, fetcher_, relief_, stager_, stopwatch_) {
  if (!config_.counts_traffic) sender_.stop_counting();
  if (config_.verifies) {
    verifier_ = std::make_unique<Verifier>(config_, rails_, directory_, sender_, receiver_, copier(), completions_);
  }
  if (config_.hang_time > Seconds(0)) {
    hang_watch_ = std::make_unique<HangWatch>(config_, rails_, directory_, receiver_.matcher());
  }
}

[[gnu::always_inline]] inline bool Engine::on_fragment(Rail& rail, int rank, Receiver::Bytes fragment) {
  wire::Lead lead;
  if (static_cast<std::size_t>(rank) >= config_.node_of.size() || fragment.size() < sizeof lead) return false;
  std::memcpy(&lead, fragment.data(), sizeof lead);
  if (lead.kind() >= Kind::kSeal) return on_couriers_fragment(rail, rank, fragment);
  ++arrived_;
  rails_.heat(rail);
  Peer& peer = directory_[rank];

  if (lead.kind() == Kind::kInline) {
    const auto* header = take_header<wire::ShortHeader>(fragment);
    return header != nullptr &&
           receiver_.on_message(peer, {lead, header->envelope, fragment.size(), rank, rail.index}, fragment);
  }
  if (lead.kind() == Kind::kData) {
    const auto* header = take_header<wire::DataHeader>(fragment);
    return header != nullptr && receiver_.on_data(peer, *header, fragment);
  }
  const auto* found = take_header<wire::LongHeader>(fragment);
  if (found == nullptr) return false;
  const wire::LongHeader& header = *found;
  switch (lead.kind()) {
    case Kind::kEager:
      if (header.value < fragment.size() || header.value > wire::kEagerLimit) return false;
      [[fallthrough]];
    case Kind::kOffer:
    case Kind::kCopyOffer:
      return receiver_.on_message(peer, {lead, header.envelope, header.value, rank, rail.index}, fragment);
    case Kind::kSpread:
      return decode_shares(fragment) &&
             receiver_.on_message(peer, {lead, header.envelope, header.value, rank, rail.index}, fragment);
    case Kind::kGrantPiece:
    case Kind::kTally:
    case Kind::kRefusal:
      return sender_.hear(peer, std::bit_cast<wire::PieceHeader>(header));
    case Kind::kCancel:
      receiver_.on_cancel(peer, header);
      return true;
    default:
      return sender_.hear(peer, header);
  }
}

[[gnu::noinline]] bool Engine::on_couriers_fragment(Rail& rail, int rank, Receiver::Bytes fragment) {
  const std::optional<Receiver::Bytes> inner = courier_.open(directory_[rank], rail.index, fragment);
  if (!inner || inner->empty()) return inner.has_value();
  Receiver::Bytes peek = *inner;
  const auto* lead = take_header<wire::Lead>(peek);
  return lead != nullptr && lead->kind() < Kind::kSeal && on_fragment(rail, rank, *inner);
}

fairlead_events Engine::events() {
  return {
      .size = sizeof(fairlead_events),
      .context = nullptr,
      .arrived =
          [](void* context, std::int32_t peer, const void* fragment, std::size_t bytes) noexcept {
            Rail& rail = *static_cast<Rail*>(context);
            if (rail.engine->on_fragment(rail, peer, {static_cast<const std::byte*>(fragment), bytes})) return;
            fatal(concat("a damaged fragment came from rank ", peer, " over ", rail.describe()));
          },
      .read_done =
          [](void* context, void* token, const char* error) noexcept {
            const Rail& rail = *static_cast<Rail*>(context);
            Receiver& receiver = rail.engine->receiver_;
            if (rail.moves_pieces()) return receiver.on_read_done(*static_cast<Fetch::Piece*>(token), !error);
            receiver.on_read_done(*static_cast<Receive*>(token), !error);
          },
      .failed =
          [](void* context, std::int32_t peer, const char* error) noexcept {
            const Rail& rail = *static_cast<Rail*>(context);
            if (rail.is_guarded()) return rail.engine->monitor_.on_failure(rail.index, peer, error);
            const std::string lost = peer == FAIRLEAD_ANY_PEER ? "every peer" : concat("rank ", peer);
            fatal(concat("lost ", lost, " on ", rail.describe(), ": ", error));
          },
  };
}

int Engine::sweep() {
  int events = rails_.poll_cold() + directory_.poll();
  fetcher_.start_the_held();
  events += monitor_.sweep(arrived_);
  // A message that only joins the unmatched ones ends no wait.
  if (hang_watch_) hang_watch_->look(sender_.fragments() + arrived_ - receiver_.unexpected_messages());
  polls_to_sweep_ = monitor_.is_swept_seldom() ? kRarePollsPerSweep : kPollsPerSweep;
  return events;
}

void Engine::meet_gpu(Buffer buffer) {
  router_.meet_gpu(stager_.memory().locate(buffer), MemoryPlugin::first_byte(buffer));
}

void Engine::learn(bool on_node, std::vector<Measurement> measurements, std::string profile) {
  router_.learn(on_node, std::move(measurements), std::move(profile));
  if (!on_node) monitor_.cool_early();
}

Engine::Balance Engine::balance() const {
  const bool busy = sender_.has_backlog() || receiver_.is_reading() || stager_.is_busy() || !directory_.is_quiet() ||
                    !completions_.empty();
  return {sender_.fragments() + herald_.sent(), arrived_ + herald_.arrived(), busy ? 1U : 0U};
}

std::vector<Candidate> Engine::candidates(int peer, const Buffer& buffer) {
  const Reach& reach = directory_[peer].reach;
  return router_.candidates(reach, Router::situation(reach.on_node, buffer.memory, buffer.layout == nullptr));
}

std::vector<Traffic> Engine::traffic() const {
  std::vector<Traffic> traffic;
  const std::string& stager = config_.staging.transport;
  for (std::size_t index = 0; index < rails_.size(); ++index) {
    const Rail& rail = rails_[index];
    const auto add = [&](const std::string& transport, const auto& sent) {
      for (std::size_t protocol = 0; protocol < sent.size(); ++protocol) {
        const auto [messages, bytes] = sent[protocol];
        if (messages == 0 && bytes == 0) continue;
        traffic.push_back({transport, rail.info.device, static_cast<Protocol>(protocol), messages, bytes});
      }
    };
    add(rail.transport, rail.sent);
    const bool has_legs = !stager.empty() && index != Rails::kLoopback;
    add(has_legs ? concat(stager, "+", rail.transport) : rail.transport, rail.sent_staged);
  }
  if (Traffic staged = stager_.staged_on_arrival(); !stager.empty() && staged.messages != 0) {
    traffic.push_back(std::move(staged));
  }
  return traffic;
}

std::vector<PeerTraffic> Engine::traffic_by_peer() const {
  std::vector<PeerTraffic> traffic;
  for (int rank = 0; rank < config_.ranks(); ++rank) {
    const Peer* peer = directory_.find(rank);
    for (std::size_t index = Rails::kLoopback + 1; peer != nullptr && index < rails_.size(); ++index) {
      const std::uint64_t bytes = peer->lanes[index].reported_bytes;
      if (bytes != 0) traffic.push_back({rank, rails_[index].transport, rails_[index].info.device, bytes});
    }
  }
  return traffic;
}

}  // namespace fairlead
