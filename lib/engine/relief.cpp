#include "engine/relief.h"

namespace fairlead {

void Relief::watch(Receive& receive, const Rail& rail, fairlead_connection* connection, std::span<const std::byte> key,
                   bool is_far) {
  if (bytes_per_second_ == 0) bytes_per_second_ = router_.bytes_per_second(true, rail);
  // Long enough for a sender that is there to show it, and a small share of the transfer. From afar a read costs
  // several copies, as the sender must then take back every line of its buffer, so waiting is worth more.
  const std::size_t share = is_far ? 2 * receive.expected : receive.expected / 64;
  const std::size_t bytes = 2 * std::size_t{rail.info.max_fragment} + share;
  const Seconds patience(static_cast<double>(bytes) / bytes_per_second_);
  copies_.push_back({&receive, &rail, connection, patience, {key.begin(), key.end()}});
  receive.relief = Receive::Relief::kWatched;
  idle_since_.reset();
}

void Relief::forget(Receive& receive) {
  std::erase_if(copies_, [&](const Copy& copy) { return copy.receive == &receive; });
  receive.relief = Receive::Relief::kNone;
}

std::size_t Relief::look(bool something_moved) {
  if (something_moved || !idle_since_) {
    idle_since_ = something_moved ? std::nullopt : std::optional(config_.clock());
    return 0;
  }
  const Seconds idle = config_.clock() - *idle_since_;
  return std::erase_if(copies_, [idle](const Copy& copy) {
    if (idle < copy.patience) return false;
    Receive& receive = *copy.receive;
    receive.relief = Receive::Relief::kReading;
    copy.rail->table.read(copy.connection, copy.key.data(), copy.key.size(), receive.moved,
                          receive.buffer.base + receive.moved, receive.expected - receive.moved, receive.buffer.memory,
                          &receive);
    return true;
  });
}

}  // namespace fairlead
