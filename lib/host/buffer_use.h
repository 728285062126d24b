#pragma once

#include <boost/container/small_vector.hpp>
#include <cstddef>
#include <cstdint>

#include "host/api.h"

namespace fairlead::host {

/// One of a call's arguments, whatever its type. An integer keeps its sign.
using Argument = std::intptr_t;

/// How an MPI function uses one of its buffers. The numbers are places among its arguments, counted from 0.
struct BufferUse {
  static constexpr int kNone = -1;

  enum class Access : std::uint8_t { kReads, kWrites };
  enum class Form : std::uint8_t {
    kEqual,     ///< Blocks of `count` elements, end to end.
    kListed,    ///< Blocks of the listed counts, end to end.
    kVaried,    ///< A `v` form.
    kTyped,     ///< A `w` form.
    kPacked,    ///< Has `count` bytes, of which those from the number at `places` on are used.
    kExternal,  ///< The same, in a form whose size may differ.
  };
  enum class Blocks : std::uint8_t {
    kOne,
    kPeers,    ///< For an intercommunicator, those of the other group.
    kMembers,  ///< For an intercommunicator, those of this group.
    kShare,    ///< This member's, but all if the first argument is MPI_IN_PLACE.
    kSources,
    kDestinations,
  };
  /// On other ranks, the arguments mean nothing.
  enum class Ranks : std::uint8_t {
    kAll,
    kRoot,
    kAllButRoot,
    kServed,       ///< Those that have a block in the root's buffer.
    kAllButFirst,  ///< But all if the first argument is MPI_IN_PLACE.
  };

  Access access;
  int data;
  int count = kNone;  ///< Without it, one element.
  int type = kNone;   ///< Without it, bytes.
  Form form = Form::kEqual;
  int places = kNone;
  Blocks blocks = Blocks::kOne;
  Ranks ranks = Ranks::kAll;
  int root = kNone;
  bool is_operand = false;  ///< Of a reduction, whose function may be the user's.

  constexpr BufferUse as(Form other, int places_at = kNone) const {
    return {access, data, count, type, other, places_at, blocks, ranks, root, is_operand};
  }
  constexpr BufferUse for_each(Blocks other) const {
    return {access, data, count, type, form, places, other, ranks, root, is_operand};
  }
  constexpr BufferUse on(Ranks some, int root_at = kNone) const {
    return {access, data, count, type, form, places, blocks, some, root_at, is_operand};
  }
};

/// Elements that a call touches.
struct Block {
  const std::byte* origin;
  std::size_t count;
  MPI_Datatype type;
};
using BlockList = boost::container::small_vector<Block, 4>;

}  // namespace fairlead::host
