#pragma once

#include <boost/container/small_vector.hpp>
#include <boost/intrusive/list.hpp>
#include <boost/intrusive/set.hpp>
#include <cstdint>
#include <list>

#include "engine/arrival.h"
#include "engine/operation.h"
#include "engine/router.h"
#include "engine/wire.h"

namespace fairlead {

using OperationQueue =
    boost::intrusive::list<Operation, boost::intrusive::member_hook<Operation, ListHook, &Operation::in_queue>,
                           boost::intrusive::constant_time_size<false>>;

template <typename Node>
struct NumberOf {
  using type = std::uint64_t;
  const type& operator()(const Node& node) const { return node.number; }
};

template <typename Node, SetHook Node::*kHook>
using ByNumber = boost::intrusive::set<Node, boost::intrusive::member_hook<Node, SetHook, kHook>,
                                       boost::intrusive::key_of_value<NumberOf<Node>>>;

/// The state of all traffic with one rank. It exists from the first message on.
struct Peer {
  /// One rail's share of it.
  struct Lane {
    fairlead_connection* connection = nullptr;
    OperationQueue streams;  ///< Granted sends.
  };
  struct Control {
    static constexpr std::uint8_t kQuickestRail = 255;
    wire::LongHeader header;
    std::uint8_t rail = kQuickestRail;
  };

  std::int32_t rank = 0;
  const RouteTable* routes = nullptr;  ///< Null until some rail is connected.
  boost::container::small_vector<Lane, 4> lanes;

  // Sending.
  std::uint64_t next_out = 0;
  OperationQueue queued;  ///< Sends that have not left whole, nor been offered.
  bool throttled = false;
  bool backlogged = false;
  unsigned untimed = 0;  ///< Large sends since the last that was timed.
  std::uint64_t throttle_heard = 0;
  std::list<Control> controls;
  ByNumber<Operation, &Operation::by_number> awaiting;  ///< Sends that the peer is to answer.

  // Receiving.
  std::uint64_t next_in = 0;
  ByNumber<Arrival, &Arrival::among_early> early;  ///< These overtook an older message, on another rail.
  ByNumber<Arrival, &Arrival::among_filling> filling;
  ByNumber<Operation, &Operation::by_number> receiving;
  bool asked_to_throttle = false;

  // Connecting.
  Reach reach;
  bool greeted = false;
  bool has_answered = false;
};

}  // namespace fairlead
