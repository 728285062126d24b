#pragma once

#include <cstddef>
#include <cstdint>

namespace fairlead::mpi {

/// 32 KiB of payload and the engine's header: under the size up to which Open MPI sends eagerly over TCP.
inline constexpr std::size_t kMaxFragment = (32 << 10) + 64;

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
