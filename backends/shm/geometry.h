#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>

#include "ring.h"

namespace fairlead::shm {

struct SegmentHeader {
  std::uint64_t nonce;
  std::atomic<std::uint32_t> closed;  ///< The owner left in good order.
};

/// Each rank has one segment, which only it writes: a header, an area for each peer, then a pool for large fragments.
/// An area holds the ring to that peer and the credit for the ring from it.
///
/// On a large node an area is one page. Few ranks share the same total among fewer areas, so they get deeper rings.
class Geometry {
 public:
  explicit Geometry(std::size_t members)
      : members_(members),
        area_bytes_(std::clamp(kAllAreas / members / kPage * kPage, kPage, 8 * kPage)),
        pool_bytes_(std::clamp(kAllPools / members / kPage * kPage, kLeastPool, 10 * kLeastPool)) {}

  std::size_t credit_offset(std::size_t peer) const { return kPage + peer * area_bytes_; }
  std::size_t ring_offset(std::size_t peer) const {
    return credit_offset(peer) + 2 * kLine;
  }  // Lines pair up in caches.
  std::uint32_t ring_slots() const { return static_cast<std::uint32_t>(area_bytes_ / kLine - 2); }
  std::size_t pool_offset() const { return credit_offset(members_); }
  std::size_t pool_bytes() const { return pool_bytes_; }
  std::size_t segment_bytes() const { return pool_offset() + pool_bytes_; }

 private:
  static constexpr std::size_t kPage = 4096;
  static constexpr std::size_t kAllAreas = std::size_t{128} << 10;
  static constexpr std::size_t kAllPools = std::size_t{16} << 20;
  static constexpr std::size_t kLeastPool = std::size_t{512} << 10;

  std::size_t members_;
  std::size_t area_bytes_;
  std::size_t pool_bytes_;
};

}  // namespace fairlead::shm
