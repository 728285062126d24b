#pragma once

#include <cstddef>
#include <cstdint>

namespace fairlead::mpi {

/// Just under the 64 KiB up to which Open MPI sends eagerly over TCP, so that what is one message there is one here.
inline constexpr std::size_t kMaxFragment = (63 << 10) + 64;

/// Fragments and requests share a tag, so that an idle rail has one receive to test.
inline constexpr std::int32_t kPacketTag = 0;
/// A rank answers each peer's requests in order, so MPI's ordering pairs answers with reads. An empty one refuses.
inline constexpr std::int32_t kAnswerTag = 1;

/// A packet's last byte says what the others are. There it leaves a fragment aligned.
enum class Content : std::uint8_t { kFragment, kRequest };
inline constexpr std::size_t kMaxPacket = kMaxFragment + sizeof(Content);

/// Names an exposure. Serials start at 1 and are never used again.
struct Key {
  std::uint64_t slot = 0;
  std::uint64_t serial = 0;
};

/// Asks for a part of an exposure.
struct Request {
  Key key;
  std::uint64_t offset = 0;
  std::uint64_t bytes = 0;
};

}  // namespace fairlead::mpi
