#pragma once

#include <cstddef>
#include <memory>

#include "base/pool.h"
#include "datatype/buffer.h"
#include "engine/completions.h"
#include "engine/operation.h"
#include "fairlead/memory.h"

namespace fairlead {

/// Host memory that stands in for an operation's buffer.
struct Staging {
  Buffer original;
  std::unique_ptr<std::byte[]> ordinary;  ///< Used when the plugin has no staging memory left.
  std::size_t copies = 0;
  bool finishes = false;  ///< The operation ends with its copies.
};

/// Lets any transport carry memory that the CPU cannot touch, by way of host memory.
class Stager {
 public:
  /// With no `table`, or one that will not open, all memory counts as the host's.
  Stager(const fairlead_memory* table, Completions& completions);
  Stager(const Stager&) = delete;
  Stager& operator=(const Stager&) = delete;
  ~Stager();

  void classify(Buffer& buffer) const {
    if (state_ == nullptr || buffer.bytes == 0) return;
    const std::ptrdiff_t first = buffer.layout == nullptr ? 0 : buffer.layout->first_offset();
    buffer.memory = table_->classify(state_, displaced(buffer.base, first));
  }

  /// Whether the CPU can read the payload now. If not, it will after enough polls.
  bool make_readable(Send& send) {
    if (send.buffer.memory == FAIRLEAD_MEMORY_GPU) fetch(send);
    return !is_copying(send);
  }

  static bool is_copying(const Operation& operation) {
    return operation.staging != nullptr && operation.staging->copies != 0;
  }

  /// Gives the receive a buffer that the CPU can write. It has matched.
  void make_writable(Receive& receive) {
    if (receive.buffer.memory != FAIRLEAD_MEMORY_GPU || receive.consumer != nullptr) return;
    substitute(receive, receive.received_bytes());
  }

  /// Ends the send as soon as nothing reads its buffer.
  void finish(Send& send) {
    if (send.staging == nullptr) return completions_.finish(send);
    finish_after_copies(send);
  }

  /// Ends the receive as soon as its payload is in the user's buffer.
  void finish(Receive& receive) {
    if (receive.staging == nullptr) return completions_.finish(receive);
    copy(receive, receive.buffer.bytes, Direction::kOut);
    finish_after_copies(receive);
  }

  bool is_busy() const { return copies_ != 0; }
  int poll();

 private:
  enum class Direction { kIn, kOut };

  void fetch(Send& send);
  void substitute(Operation& operation, std::size_t bytes);
  void copy(Operation& operation, std::size_t bytes, Direction direction);
  void finish_after_copies(Operation& operation);

  const fairlead_memory* table_;
  fairlead_memory_state* state_ = nullptr;
  Completions& completions_;
  Pool<Staging> stagings_;
  std::size_t copies_ = 0;
};

}  // namespace fairlead
