#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

// A queue of cache lines from one process to another. Each line has one writer, and nothing reads, modifies and
// writes atomically, so it needs no more of the memory than that stores become visible in order.

namespace fairlead::shm {

inline constexpr std::size_t kLine = 64;
inline constexpr std::ptrdiff_t kAhead = 4;  ///< Slots.

/// The flag shares a line with the first bytes, so a small fragment costs the reader one cache miss.
struct alignas(kLine) Slot {
  static constexpr std::size_t kCapacity = kLine - 8;

  std::atomic<std::uint32_t> stamp;  ///< The slot's place in the stream, counted from 1. Written last.
  std::uint32_t bytes;
  union {
    std::array<std::byte, kCapacity> data;
    std::uint32_t offset;  ///< Where a larger fragment lies in the writer's segment.
  };
};
static_assert(sizeof(Slot) == kLine && std::atomic<std::uint32_t>::is_always_lock_free);

/// How many slots the reader is done with. The writer looks only when it runs short.
struct alignas(kLine) Credit {
  std::atomic<std::uint32_t> consumed;
};

class RingWriter {
 public:
  RingWriter() = default;
  RingWriter(Slot* slots, std::uint32_t count, const Credit* credit)
      : first_(slots), next_(slots), count_(count), credit_(credit) {}

  /// The slot to fill, or null if the ring is full.
  Slot* next() {
    if (written_ - consumed_ == count_ && written_ - refresh() == count_) return nullptr;
    return next_;
  }

  void publish(std::uint32_t bytes) {
    next_->bytes = bytes;
    next_->stamp.store(++written_, std::memory_order_release);
    if (++next_ == first_ + count_) next_ = first_;
    // Stores leave in order, so a burst would otherwise wait for each of its lines in turn.
    if (first_ + count_ - next_ > kAhead) __builtin_prefetch(next_ + kAhead, 1);
  }

  std::uint32_t refresh() { return consumed_ = credit_->consumed.load(std::memory_order_acquire); }

  std::uint32_t written() const { return written_; }
  /// Whether the reader was last seen past the slot that followed `written` others. Counters wrap.
  bool has_consumed(std::uint32_t written) const { return written_ - written > written_ - consumed_; }

 private:
  Slot* first_ = nullptr;
  Slot* next_ = nullptr;
  std::uint32_t count_ = 0;
  std::uint32_t written_ = 0;
  std::uint32_t consumed_ = 0;
  const Credit* credit_ = nullptr;
};

class RingReader {
 public:
  RingReader() = default;
  RingReader(const Slot* slots, std::uint32_t count, Credit* credit)
      : first_(slots), next_(slots), end_(slots + count), credit_(credit) {}

  /// The oldest slot not yet consumed, or null.
  const Slot* peek() const { return next_->stamp.load(std::memory_order_acquire) == consumed_ + 1 ? next_ : nullptr; }

  /// Worth it only within a burst.
  void fetch_ahead() const {
    for (const Slot* slot = next_ + 1; slot != end_ && slot - next_ < kAhead; ++slot) __builtin_prefetch(slot);
  }

  void consume() {
    ++consumed_;
    if (++next_ == end_) next_ = first_;
  }

  void return_credit() { credit_->consumed.store(consumed_, std::memory_order_release); }

 private:
  const Slot* first_ = nullptr;
  const Slot* next_ = nullptr;
  const Slot* end_ = nullptr;
  std::uint32_t consumed_ = 0;
  Credit* credit_ = nullptr;
};

}  // namespace fairlead::shm
