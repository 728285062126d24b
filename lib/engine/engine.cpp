#include "engine/engine.h"

#include <cstring>
#include <utility>

#include "base/error.h"

namespace fairlead {
namespace {

using wire::Kind;

/// Moves the header off the front of `fragment`. Null if there is none.
template <typename Header>
const Header* take_header(Receiver::Bytes& fragment) {
  if (fragment.size() < sizeof(Header)) return nullptr;
  const auto* header = reinterpret_cast<const Header*>(fragment.data());
  fragment = fragment.subspan(sizeof(Header));
  return header;
}

}  // namespace

Engine::Engine(EngineConfig config)
    : config_(std::move(config)),
      stopwatch_(config_),
      stager_(config_.memory, completions_),
      rails_(config_, *this, events()),
      router_(config_, rails_),
      directory_(config_, rails_, router_),
      sender_(rails_, directory_, stager_, router_, stopwatch_),
      receiver_(config_.unexpected_budget, rails_, directory_, sender_, stager_, stopwatch_) {}

inline bool Engine::on_fragment(Rail& rail, int rank, Receiver::Bytes fragment) {
  wire::Lead lead;
  if (static_cast<std::size_t>(rank) >= config_.node_of.size() || fragment.size() < sizeof lead) return false;
  std::memcpy(&lead, fragment.data(), sizeof lead);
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
      return receiver_.on_message(peer, {lead, header.envelope, header.value, rank, rail.index}, fragment);
    case Kind::kCancel:
      receiver_.on_cancel(peer, header);
      return true;
    default:
      return lead.kind() <= Kind::kTook && sender_.hear(peer, header);
  }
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
            static_cast<Rail*>(context)->engine->receiver_.on_read_done(*static_cast<Receive*>(token), !error);
          },
      .failed =
          [](void* context, std::int32_t peer, const char* error) noexcept {
            const std::string lost = peer == FAIRLEAD_ANY_PEER ? "every peer" : concat("rank ", peer);
            fatal(concat("lost ", lost, " on ", static_cast<Rail*>(context)->describe(), ": ", error));
          },
  };
}

int Engine::sweep() { return rails_.poll_cold() + directory_.poll(); }

Engine::Balance Engine::balance() const {
  const bool busy = sender_.has_backlog() || receiver_.is_reading() || stager_.is_busy() || !directory_.is_quiet() ||
                    !completions_.empty();
  return {sender_.fragments(), arrived_, busy ? 1U : 0U};
}

std::vector<Candidate> Engine::candidates(int peer, const Buffer& buffer) {
  const Reach& reach = directory_[peer].reach;
  return router_.candidates(reach, Router::situation(reach.on_node, buffer.memory, buffer.layout == nullptr));
}

std::vector<Traffic> Engine::traffic() const {
  std::vector<Traffic> traffic;
  for (std::size_t index = 0; index < rails_.size(); ++index) {
    const Rail& rail = rails_[index];
    for (std::size_t protocol = 0; protocol < rail.sent.size(); ++protocol) {
      const auto [messages, bytes] = rail.sent[protocol];
      if (messages == 0) continue;
      traffic.push_back({rail.transport, rail.info.device, static_cast<Protocol>(protocol), messages, bytes});
    }
  }
  return traffic;
}

}  // namespace fairlead
