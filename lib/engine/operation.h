#pragma once

#include <boost/intrusive/list_hook.hpp>
#include <boost/intrusive/set_hook.hpp>
#include <cstddef>
#include <cstdint>

#include "datatype/buffer.h"
#include "engine/envelope.h"
#include "engine/keyed_queues.h"
#include "fairlead/transport.h"
#include "select/route.h"

namespace fairlead {

struct Fetch;
struct Operation;
struct Spread;
struct Staging;

using ListHook = boost::intrusive::list_member_hook<boost::intrusive::link_mode<boost::intrusive::normal_link>>;
using SetHook = boost::intrusive::set_member_hook<boost::intrusive::link_mode<boost::intrusive::normal_link>,
                                                  boost::intrusive::optimize_size<true>>;

/// What happens after an operation that nobody polls.
class Continuation {
 public:
  /// Runs from Engine::progress, where it may start operations, and destroy `finished` and itself.
  virtual void resume(Operation& finished) = 0;

 protected:
  ~Continuation() = default;
};

/// The caller owns an operation, and keeps it and its buffer's layout in place from its start until it is done, or,
/// if it has a continuation, until that runs. Then it may be started again.
struct Operation {
  Envelope envelope;
  Buffer buffer;
  /// Set it after the start, and only if the operation is not yet done. Starting clears it.
  Continuation* continuation = nullptr;
  bool done = false;
  bool cancelled = false;

  // The rest is the engine's.
  std::int32_t peer = 0;
  std::uint64_t number = 0;  ///< The message's place among those between its two ranks.
  std::size_t moved = 0;     ///< Payload sent or received so far.
  Staging* staging = nullptr;
  ListHook in_queue;
  SetHook by_number;
};

struct Send : Operation {
  bool synchronous = false;  ///< Finish only once a receive has matched.
  bool nonblocking = false;  ///< The rank may compute before it polls again.

  // The rest is the engine's.
  enum class Phase : std::uint8_t { kQueued, kPushing, kAwaiting, kStreaming, kEnded };
  Phase phase = Phase::kQueued;
  bool matched = false;
  bool cancelling = false;
  bool exposed = false;
  std::uint8_t announced_by = 0;  ///< The rail of its first fragment.
  Route route;
  std::size_t wanted = 0;  ///< How much of the payload the receiver takes.
  fairlead_exposure exposure;
  Spread* spread = nullptr;
};

/// Takes a payload straight out of the transport's buffers.
class Consumer {
 public:
  /// Pieces come once each, in any order and with any alignment. `offset` is a multiple of 64.
  virtual void consume(std::size_t offset, const std::byte* data, std::size_t bytes) = 0;

 protected:
  ~Consumer() = default;
};

/// `envelope` is the pattern to match.
struct Receive : Operation {
  /// If set, it takes the payload, and only the size of `buffer` counts.
  Consumer* consumer = nullptr;

  // Set by the match.
  Envelope found;
  std::size_t message_bytes = 0;

  std::size_t received_bytes() const { return truncated() ? buffer.bytes : message_bytes; }
  bool lands_on_gpu() const { return buffer.memory == FAIRLEAD_MEMORY_GPU && consumer == nullptr; }
  bool truncated() const { return message_bytes > buffer.bytes; }

  // The rest is the engine's.
  bool posted = false;
  bool from_gpu = false;
  enum class Relief : std::uint8_t { kNone, kWatched, kReading };
  Relief relief = Relief::kNone;
  std::uint64_t posting_order = 0;
  std::size_t expected = 0;  ///< Payload that the sender will send.
  Fetch* fetch = nullptr;
  QueueHook<Receive> by_pattern;
};

}  // namespace fairlead
