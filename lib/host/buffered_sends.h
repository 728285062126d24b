#pragma once

#include <cstddef>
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
  bool is_empty() const { return under_way_ == 0; }

  /// There is room for it.
  void send(int peer, const Envelope& envelope, std::unique_ptr<std::byte[]> payload, std::size_t bytes) {
    Copy& copy = copies_.take();
    copy.payload = std::move(payload);
    copy.envelope = envelope;
    copy.buffer = Buffer::of(copy.payload.get(), bytes);
    used_ += bytes;
    ++under_way_;
    engine_.start(copy, peer);
    if (copy.done) return resume(copy);
    copy.continuation = this;
  }

 private:
  struct Copy : Send {
    std::unique_ptr<std::byte[]> payload;
  };

  void resume(Operation& finished) override {
    auto& copy = static_cast<Copy&>(finished);
    used_ -= copy.buffer.bytes;
    --under_way_;
    copy.payload.reset();
    copies_.give_back(copy);
  }

  Engine& engine_;
  Pool<Copy> copies_;
  std::size_t capacity_ = 0;
  std::size_t used_ = 0;
  std::size_t under_way_ = 0;
};

}  // namespace fairlead::host
