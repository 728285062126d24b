#pragma once

#include <cstddef>
#include <cstdint>

#include "engine/engine.h"
#include "support/user_buffer.h"

namespace fairlead::test {

/// A send with a buffer of its own.
struct Outgoing : Send {
  Outgoing(Engine& engine, const Envelope& to_match, const Shape& shape, std::uint64_t seed)
      : user(shape, seed), payload(user.payload()) {
    envelope = to_match;
    buffer = user.buffer();
    engine.classify(buffer);
  }

  UserBuffer user;
  Bytes payload;
};

/// A receive with a buffer of its own.
struct Incoming : Receive {
  Incoming(Engine& engine, const Envelope& pattern, const Shape& shape, std::uint64_t seed) : user(shape, seed) {
    envelope = pattern;
    buffer = user.buffer();
    engine.classify(buffer);
  }

  /// Whether it is done, with as much of that message as fits and nothing else.
  bool got(const Outgoing& send) const {
    return done && !cancelled && found == send.envelope && message_bytes == send.payload.size() &&
           user.holds_just(std::span(send.payload).first(received_bytes()));
  }

  UserBuffer user;
};

}  // namespace fairlead::test
