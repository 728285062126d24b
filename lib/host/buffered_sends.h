#pragma once

#include <cstddef>
#include <cstdint>
#include <list>
#include <memory>

#include "base/pool.h"
#include "engine/engine.h"

namespace fairlead::host {

/// Sends from copies, for MPI_Bsend. The host keeps the program's attached buffer, for the communicators that it
/// carries; the copies here are on the heap, and limited to that buffer's size.
class BufferedSends final : Continuation {
 public:
  explicit BufferedSends(Engine& engine) : engine_(engine) {}

  void set_capacity(std::size_t bytes) { capacity_ = bytes; }
  std::size_t room() const { return capacity_ - used_; }
  bool is_empty() const { return under_way_.empty(); }

  /// Sends are numbered, so that a flush can leave out those that come after it.
  std::uint64_t next_number() const { return next_number_; }
  bool has_sent_all_before(std::uint64_t number) const { return is_empty() || *under_way_.begin() >= number; }

  /// There is room for it.
  void send(int peer, const Envelope& envelope, std::unique_ptr<std::byte[]> payload, std::size_t bytes) {
    Copy& copy = copies_.take();
    copy.payload = std::move(payload);
    copy.envelope = envelope;
    copy.buffer = Buffer::of(copy.payload.get(), bytes);
    used_ += bytes;
    copy.place = under_way_.insert(under_way_.end(), next_number_++);
    engine_.start(copy, peer);
    if (copy.done) return resume(copy);
    copy.continuation = this;
  }

 private:
  struct Copy : Send {
    std::unique_ptr<std::byte[]> payload;
    std::list<std::uint64_t>::iterator place;
  };

  void resume(Operation& finished) override {
    auto& copy = static_cast<Copy&>(finished);
    used_ -= copy.buffer.bytes;
    under_way_.erase(copy.place);
    copy.payload.reset();
    copies_.give_back(copy);
  }

  Engine& engine_;
  Pool<Copy> copies_;
  std::size_t capacity_ = 0;
  std::size_t used_ = 0;
  static inline std::uint64_t next_number_ = 0;  ///< Shared, as a flush may outlive its buffer.
  std::list<std::uint64_t> under_way_;
};

}  // namespace fairlead::host
