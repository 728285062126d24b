#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>
#include <optional>
#include <span>

#include "transport/devices.h"

// A link carries fragments and reads one way: from the rank that called to the one that answered. A fragment is one
// send, with no header. Back come empty sends, each of which returns a batch of credits, and at last a goodbye.
namespace fairlead::verbs {

inline constexpr std::size_t kMaxFragment = 8192 + 64;
inline constexpr std::uint32_t kLeastWindow = 2, kMostWindow = 32;  ///< In fragments; a power of two.
inline constexpr std::uint32_t kMostReadDepth = 4;                  ///< How many RDMA reads a link has under way.
inline constexpr std::uint32_t kMostBatches = 4;
inline constexpr std::uint32_t kGoodbyeBytes = 1;

constexpr std::uint32_t batch_of(std::uint32_t window) { return std::max(1U, window / kMostBatches); }

enum class Fabric : std::uint8_t { kInfiniBand, kRoce, kIwarp };

struct Address {
  std::uint64_t rail;  ///< Random, so that nothing meant for another rail, or an earlier one, is taken for this one's.
  IpAddress ip;
  std::uint16_t port;
  Fabric fabric;
  std::array<std::uint8_t, 3> unused;
};

struct Terms {
  std::uint32_t window;
  std::uint32_t read_depth;

  bool within(const Terms& most) const {
    return std::has_single_bit(window) && window >= kLeastWindow && window <= most.window && read_depth >= 1 &&
           read_depth <= most.read_depth;
  }
};

/// The private data of a request to connect.
struct Call {
  std::uint64_t job_key;
  std::uint64_t from_rail;
  std::uint64_t to_rail;
  std::uint64_t serial;  ///< Rises with each link of the calling rail.
  std::int32_t from_rank;
  std::int32_t to_rank;
  Terms terms;

  bool is_for(const fairlead_job& job, std::uint64_t rail) const {
    return job_key == job.key && to_rail == rail && to_rank == job.rank && from_rank >= 0 && from_rank < job.ranks &&
           from_rank != job.rank && terms.within({kMostWindow, kMostReadDepth});
  }
};
static_assert(sizeof(Call) <= 56, "rdma_cm has no more room on InfiniBand");

enum class Verdict : std::uint32_t { kAccepted = 1, kStranger, kNoResources };

/// The private data of an acceptance or a rejection.
struct Answer {
  std::uint64_t to_rail;
  Verdict verdict;
  Terms terms;
  std::uint32_t unused;

  bool accepts(std::uint64_t rail, const Terms& offered) const {
    return to_rail == rail && verdict == Verdict::kAccepted && terms.within(offered);
  }
};

struct Key {
  std::uint64_t rail;
  std::uint64_t address;
  std::uint64_t bytes;
  std::uint64_t remote_key;

  bool covers(std::uint64_t offset, std::uint64_t count) const { return offset <= bytes && count <= bytes - offset; }
};

/// Private data may come padded.
template <typename T>
std::optional<T> parse(std::span<const std::byte> bytes) {
  if (bytes.size() < sizeof(T)) return std::nullopt;
  T value;
  std::memcpy(&value, bytes.data(), sizeof value);
  return value;
}

template <typename T>
std::optional<T> parse_exactly(const void* data, std::size_t bytes) {
  return bytes == sizeof(T) ? parse<T>({static_cast<const std::byte*>(data), bytes}) : std::nullopt;
}

}  // namespace fairlead::verbs
