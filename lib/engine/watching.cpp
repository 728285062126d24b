// What the engine does only for an observer.

#include <set>

#include "base/text.h"
#include "base/ticks.h"
#include "engine/engine.h"

namespace fairlead {

fairlead_events Engine::watched_events() {
  static const fairlead_events kPlain = events();
  fairlead_events watched = kPlain;
  watched.arrived = [](void* context, std::int32_t rank, const void* fragment, std::size_t bytes) noexcept {
    const Engine& engine = *static_cast<Rail*>(context)->engine;
    // Of the messages that have come from the rank, those that are not left over have met their receives.
    const auto taken = [&] {
      const Peer* peer =
          static_cast<std::size_t>(rank) < engine.config_.node_of.size() ? engine.directory_.find(rank) : nullptr;
      return (peer != nullptr ? peer->next_in : 0) - engine.receiver_.unexpected_messages();
    };
    const std::uint64_t arrival = Ticks::now();
    const std::uint64_t before = taken();
    kPlain.arrived(context, rank, fragment, bytes);
    if (taken() != before) engine.config_.watcher->on_awaited(rank, arrival);
  };
  watched.read_done = [](void* context, void* token, const char* error) noexcept {
    kPlain.read_done(context, token, error);
    static_cast<Rail*>(context)->engine->config_.watcher->on_read_done();
  };
  return watched;
}

std::vector<std::string> Engine::fallbacks() const {
  std::set<std::string> texts;
  for (int rank = 0; rank < config_.ranks(); ++rank) {
    const Peer* peer = directory_.find(rank);
    if (peer == nullptr) continue;
    if (peer->throttle_heard != 0) {
      texts.insert("sends had to wait, as a receiver held more than FAIRLEAD_UNEXPECTED_BYTES of unmatched messages");
    }
    for (std::size_t index = 0; index < rails_.size(); ++index) {
      if ((peer->reach.refusing_reads >> index & 1) == 0) continue;
      texts.insert(
          concat("large messages were copied, as a direct read over ", rails_[index].describe(), " was refused"));
    }
  }
  return {texts.begin(), texts.end()};
}

}  // namespace fairlead
