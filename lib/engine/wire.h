#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "engine/envelope.h"
#include "select/route.h"

namespace fairlead::wire {

enum class Kind : std::uint8_t {
  // These begin a message, and are matched in the order of their numbers.
  kInline,     ///< ShortHeader, then the whole payload.
  kEager,      ///< LongHeader with the payload's size, then its first part. kData follows on the same rail.
  kOffer,      ///< LongHeader with the payload's size, then the key to read it by on this rail, if there is one.
  kCopyOffer,  ///< The same, but the key is for use only if the granted data stalls.
  kSpread,     ///< LongHeader with the payload's size, then the shares of the rails that it can be fetched by.
  // From the sender.
  kData,    ///< DataHeader, then a part of the payload.
  kCancel,  ///< LongHeader with the envelope. It follows its message on the same rail.
  // From the receiver, each a LongHeader.
  kGrant,       ///< Send `value` bytes of the offer.
  kReadFailed,  ///< The same, and offer no more reads on this rail.
  kMatched,     ///< Nothing more is needed of this message; `value` bytes were taken.
  kCancelled,
  kThrottle,  ///< Send only envelopes from now on if `value` is 1; stop that if 0. The highest number holds.
  kTook,      ///< A timed offer took `value` nanoseconds from its match to its last byte; 0 if the time says nothing.
  // From the receiver of a spread offer, each a PieceHeader.
  kGrantPiece,  ///< Send these bytes on that rail, or on any if it is kNoRail.
  kTally,       ///< So many bytes of a stripe were read on that rail.
  kRefusal,     ///< A read failed on that rail, which only reads: offer it no more.
  // Between the couriers, below all of the above.
  kSeal,    ///< Seal, then a fragment.
  kShard,   ///< Shard, then a part of a fragment.
  kStatus,  ///< Status, then for each of the peer's rails how many of its fragments have come.
};

inline constexpr std::uint8_t kNoRail = 255;

/// The first word of every fragment. Numbers have 56 bits, so they never wrap.
class Lead {
 public:
  Lead() = default;
  Lead(Kind kind, std::uint64_t number, bool synchronous = false, bool from_gpu = false)
      : word_(number << 8 | (synchronous ? kSynchronous : 0) | (from_gpu ? kFromGpu : 0) |
              static_cast<std::uint64_t>(kind)) {}

  Kind kind() const { return static_cast<Kind>(word_ & (kFromGpu - 1)); }
  bool is_offer() const { return kind() >= Kind::kOffer && kind() <= Kind::kSpread; }
  std::uint64_t number() const { return word_ >> 8; }
  /// The sender waits for kMatched: once this inline or eager message has matched, or once all this data has come.
  bool synchronous() const { return (word_ & kSynchronous) != 0; }
  /// On an offer, the same bit asks for kTook.
  bool timed() const { return synchronous(); }
  /// On the start of a message: its payload lies in a GPU's memory.
  bool from_gpu() const { return (word_ & kFromGpu) != 0; }

 private:
  static constexpr std::uint64_t kSynchronous = 0x80;
  static constexpr std::uint64_t kFromGpu = 0x40;
  std::uint64_t word_ = 0;
};

struct ShortHeader {
  Lead lead;
  Envelope envelope;

  void assign(const ShortHeader& other) {
    lead = other.lead;
    envelope.assign(other.envelope);
  }
};

struct LongHeader {
  Lead lead;
  Envelope envelope;
  std::uint64_t value = 0;

  void assign(const LongHeader& other) {
    lead = other.lead;
    envelope.assign(other.envelope);
    value = other.value;
  }
};

struct DataHeader {
  Lead lead;
  std::uint64_t offset = 0;

  void assign(const DataHeader& other) {
    lead = other.lead;
    offset = other.offset;
  }
};

/// It has the size of a LongHeader, and waits in the same queue. Rails are numbered as by the message's sender.
struct PieceHeader {
  Lead lead;
  std::uint64_t offset = 0;
  std::uint64_t bytes = 0;
  std::uint64_t rail = 0;
};

/// Numbers a fragment among those of its sender's `rail`, and acknowledges `count` of the peer's `counted_rail`.
struct Seal {
  Lead lead;
  std::uint64_t rail : 5;
  std::uint64_t counted_rail : 5;
  std::uint64_t count : 54;
};

struct Shard {
  Lead lead;
  std::uint64_t offset = 0;
  std::uint32_t total = 0;
  std::uint32_t rail = 0;  ///< The one that numbers the fragment.
};

/// Its number counts the times that its sender has polled all rails.
struct Status {
  Lead lead;
  std::uint32_t answers = 0;  ///< Bit N: a question has come here from the peer's rail N.
  std::uint16_t rail = 0;
  std::uint16_t asks = 0;
};

/// Moves the header off the front of `fragment`. Null if there is none.
template <typename Header>
const Header* take_header(std::span<const std::byte>& fragment) {
  if (fragment.size() < sizeof(Header)) return nullptr;
  const auto* header = reinterpret_cast<const Header*>(fragment.data());
  fragment = fragment.subspan(sizeof(Header));
  return header;
}

using fairlead::kEagerLimit;

}  // namespace fairlead::wire
