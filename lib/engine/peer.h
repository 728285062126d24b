#pragma once

#include <boost/intrusive/list.hpp>
#include <boost/intrusive/set.hpp>
#include <cstdint>
#include <list>
#include <memory>
#include <vector>

#include "engine/absences.h"
#include "engine/arrival.h"
#include "engine/bond.h"
#include "engine/fetch.h"
#include "engine/fragment_writer.h"
#include "engine/operation.h"
#include "engine/pace.h"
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
  /// What is left to send of a granted piece.
  struct Portion {
    Send* send;
    std::size_t offset;
    std::size_t end;
  };
  /// One rail's share of it.
  struct Lane {
    fairlead_connection* connection = nullptr;
    std::uint64_t reported_bytes = 0;
    bool guarded = false;
    bool was_read = false;                    ///< The peer has read a message on it.
    std::uint8_t peers_rail = wire::kNoRail;  ///< The other end's number for it, if it has an address.
    FragmentWriter writer;
    OperationQueue streams;  ///< Granted sends.
    std::list<Portion> portions;
    Pace pace;
  };
  struct Control {
    wire::LongHeader header;
    std::uint8_t rail = wire::kNoRail;  ///< None means the quickest.
  };

  std::int32_t rank = 0;
  const RouteTable* routes = nullptr;  ///< Null until some rail is connected.
  std::vector<Lane> lanes;

  // Sending.
  std::uint64_t next_out = 0;
  OperationQueue queued;  ///< Sends that have not left whole, nor been offered.
  bool throttled = false;
  bool backlogged = false;
  Absences absences;
  unsigned untimed = 0;  ///< Large sends since the last that was timed.
  std::uint64_t throttle_heard = 0;
  std::list<Control> controls;
  ByNumber<Operation, &Operation::by_number> awaiting;  ///< Sends that the peer is to answer.

  // Receiving.
  std::uint64_t next_in = 0;
  ByNumber<Arrival, &Arrival::among_early> early;  ///< These overtook an older message, on another rail.
  ByNumber<Arrival, &Arrival::among_filling> filling;
  ByNumber<Operation, &Operation::by_number> receiving;
  FetchLine fetches;
  std::uint64_t relieved_below = 0;  ///< Data of earlier messages may still come after a read has ended them.
  bool asked_to_throttle = false;

  // Connecting.
  Reach reach;
  bool greeted = false;
  bool has_answered = false;
  std::unique_ptr<Bond> bond;  ///< Null if no link to it is watched.

  bool is_up(std::size_t rail) const {
    return lanes[rail].connection != nullptr && (bond == nullptr || bond->links[rail].state == Link::State::kUp);
  }
};

}  // namespace fairlead
