#pragma once

#include <array>
#include <boost/intrusive/list.hpp>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "engine/arrival.h"
#include "engine/keyed_queues.h"
#include "engine/operation.h"

namespace fairlead {

/// MPI's matching rules, in constant time: the oldest receive for a message, and the oldest message for a receive.
///
/// A pattern has one of four shapes, by which of source and tag are wild. Receives are filed under their pattern, and
/// a message looks under each shape in use. Messages are filed under every shape that was ever asked for.
class Matcher {
 public:
  Matcher() : arrivals_{Arrivals({0}), Arrivals({1}), Arrivals({2}), Arrivals({3})} {}

  void post(Receive& receive) {
    receive.posting_order = postings_++;
    receive.posted = true;
    if (const std::size_t shape = shape_of(receive.envelope); shape != 0) ++wild_receives_[shape];
    receives_.push(receive);
  }

  void withdraw(Receive& receive);

  Receive* take_receive(const Envelope& message) {
    Receive* receive =
        (wild_receives_[1] | wild_receives_[2] | wild_receives_[3]) == 0 ? receives_.pop(message) : pop_wild(message);
    if (receive != nullptr) receive->posted = false;
    return receive;
  }

  void add(Arrival& arrival);
  void remove(Arrival& arrival);

  using Unexpected =
      boost::intrusive::list<Arrival, boost::intrusive::member_hook<Arrival, ListHook, &Arrival::in_order>>;
  const Unexpected& unexpected() const { return unexpected_; }
  std::vector<const Receive*> posted() const { return receives_.all(); }

  Arrival* find(const Envelope& pattern) { return unexpected_.empty() ? nullptr : find_filed(pattern); }
  /// The message with this number from `peer`, if it is still here.
  Arrival* find(const Envelope& message, int peer, std::uint64_t number);

 private:
  static std::size_t shape_of(const Envelope& pattern) {
    return (pattern.source == kAny ? 1 : 0) | (pattern.tag == kAny ? 2 : 0);
  }
  static Envelope in_shape(const Envelope& message, std::size_t shape) {
    return {message.context, (shape & 1) != 0 ? kAny : message.source, (shape & 2) != 0 ? kAny : message.tag};
  }

  struct ByPattern {
    static const Envelope& key(const Receive& receive) { return receive.envelope; }
    static QueueHook<Receive>& hook(Receive& receive) { return receive.by_pattern; }
  };
  struct ByShape {
    std::size_t shape;
    Envelope key(const Arrival& arrival) const { return in_shape(arrival.envelope, shape); }
    QueueHook<Arrival>& hook(Arrival& arrival) const { return arrival.by_pattern[shape]; }
  };
  using Arrivals = KeyedQueues<Arrival, ByShape>;

  Receive* pop_wild(const Envelope& message);
  Arrival* find_filed(const Envelope& pattern);

  KeyedQueues<Receive, ByPattern> receives_;
  std::array<std::size_t, 4> wild_receives_{};
  std::uint64_t postings_ = 0;

  Unexpected unexpected_;
  std::array<Arrivals, 4> arrivals_;
  std::array<bool, 4> filed_ = {true};
};

}  // namespace fairlead
