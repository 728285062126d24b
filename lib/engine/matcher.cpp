#include "engine/matcher.h"

namespace fairlead {

void Matcher::withdraw(Receive& receive) {
  receives_.erase(receive);
  receive.posted = false;
  if (const std::size_t shape = shape_of(receive.envelope); shape != 0) --wild_receives_[shape];
}

Receive* Matcher::pop_wild(const Envelope& message) {
  Receive* oldest = receives_.oldest(message);
  for (std::size_t shape = 1; shape < wild_receives_.size(); ++shape) {
    if (wild_receives_[shape] == 0) continue;
    Receive* rival = receives_.oldest(in_shape(message, shape));
    if (rival != nullptr && (oldest == nullptr || rival->posting_order < oldest->posting_order)) oldest = rival;
  }
  if (oldest != nullptr) withdraw(*oldest);
  return oldest;
}

void Matcher::add(Arrival& arrival) {
  unexpected_.push_back(arrival);
  for (std::size_t shape = 0; shape < filed_.size(); ++shape) {
    if (filed_[shape]) arrivals_[shape].push(arrival);
  }
}

void Matcher::remove(Arrival& arrival) {
  unexpected_.erase(unexpected_.iterator_to(arrival));
  for (std::size_t shape = 0; shape < filed_.size(); ++shape) {
    if (filed_[shape]) arrivals_[shape].erase(arrival);
  }
}

Arrival* Matcher::find_filed(const Envelope& pattern) {
  const std::size_t shape = shape_of(pattern);
  if (!filed_[shape]) {
    filed_[shape] = true;
    for (Arrival& arrival : unexpected_) arrivals_[shape].push(arrival);
  }
  return arrivals_[shape].oldest(pattern);
}

Arrival* Matcher::find(const Envelope& message, int peer, std::uint64_t number) {
  Arrival* arrival = arrivals_[0].oldest(message);
  while (arrival != nullptr && (arrival->peer != peer || arrival->number != number)) {
    arrival = arrivals_[0].after(*arrival);
  }
  return arrival;
}

}  // namespace fairlead
