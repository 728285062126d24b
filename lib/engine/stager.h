#pragma once

#include <boost/intrusive/list.hpp>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

#include "base/pool.h"
#include "datatype/buffer.h"
#include "engine/completions.h"
#include "engine/config.h"
#include "engine/copier.h"
#include "engine/memory_plugin.h"
#include "engine/operation.h"
#include "select/records.h"

namespace fairlead {

/// A part of a payload, on its way between the user's buffer and a rail.
struct Chunk final : MemoryPlugin::Waiter {
  Staging* staging = nullptr;
  Lease memory;
  std::size_t offset = 0;
  std::size_t bytes = 0;
  ListHook in_staging;

  void wake() override;
};

/// The chunks of an operation.
struct Staging {
  class Stager* stager = nullptr;
  Operation* operation = nullptr;
  boost::intrusive::list<Chunk, boost::intrusive::member_hook<Chunk, ListHook, &Chunk::in_staging>> chunks;
  std::size_t delivered = 0;  ///< Bytes that have gone from host memory to the GPU.
  bool receives = false;
  bool finishes = false;  ///< The operation ends with its copies.
};

/// Lets any transport carry memory that the CPU cannot touch. The payload goes through host memory in chunks, so that
/// the copy out of one GPU, the wire and the copy into the other overlap. A range of it goes in rising order, and
/// several ranges may go at once.
class Stager {
 public:
  /// Beyond this, chunks are not fetched ahead, and arriving ones wait for the GPU to take earlier ones.
  static constexpr std::size_t kBudget = std::size_t{16} << 20;

  /// With no memory plugin, or one that will not open, all memory counts as the host's.
  Stager(const EngineConfig& config, Completions& completions)
      : config_(config), memory_(config.memory), completions_(completions), copier_(memory_, completions) {}

  void classify(Buffer& buffer) const { memory_.classify(buffer); }
  const MemoryPlugin& memory() const { return memory_; }
  Copier& copier() { return copier_; }
  bool may_stage(const Operation& operation) const { return config_.staging.allowed || operation.peer == config_.rank; }

  /// The start of the range [offset, end) of a payload, where the CPU can read it. Empty until enough polls have
  /// passed. It holds all of a range of up to kEagerLimit, and otherwise ends a multiple of 4096 into the range.
  Buffer readable(Send& send, std::size_t offset, std::size_t end) {
    return is_on_gpu(send.buffer) ? fetch(send, offset, end) : send.buffer.part(offset, end - offset);
  }
  /// All that `readable` gave for that offset has been read.
  void release(Send& send, std::size_t offset) {
    if (send.staging != nullptr) release_chunk(send, offset);
  }
  /// The range will soon be asked for.
  void expect(Send& send, std::size_t offset, std::size_t end) {
    if (is_on_gpu(send.buffer)) fetch_ahead(send, offset, end);
  }

  /// Takes the next bytes of a range that ends at `end`, for a receive into GPU memory.
  void land(Receive& receive, std::size_t offset, std::span<const std::byte> data, std::size_t end);
  /// Room for a rail to read a part of the payload into. Null only if that is to be on a GPU that is full.
  Chunk* open(Receive& receive, std::size_t offset, std::size_t bytes, fairlead_memory_kind kind);
  /// One or the other follows `open`.
  void deliver(Chunk& chunk);
  void drop(Chunk& chunk);

  /// Ends the operation as soon as no copy uses its buffer.
  void finish(Operation& operation) {
    if (operation.staging == nullptr) return completions_.finish(operation);
    finish_after_copies(*operation.staging);
  }

  /// What was staged only on arrival. A sender counts what it has staged itself, so every payload counts once.
  Traffic staged_on_arrival() const {
    return {config_.staging.transport, "staging", Protocol::kCopy, messages_, bytes_};
  }

  bool is_busy() const { return memory_.is_busy(); }
  int poll() { return memory_.poll(); }

 private:
  friend Chunk;

  Buffer fetch(Send& send, std::size_t offset, std::size_t end);
  void fetch_ahead(Send& send, std::size_t offset, std::size_t end);
  Chunk& start_fetch(Send& send, std::size_t offset, std::size_t end);
  void release_chunk(Send& send, std::size_t offset);
  Chunk& add_chunk(Operation& operation, bool receives, std::size_t offset, Lease memory);
  Lease host_memory(const Operation& operation, std::size_t bytes);
  void on_copied(Chunk& chunk);
  void finish_after_copies(Staging& staging);

  const EngineConfig& config_;
  MemoryPlugin memory_;
  Completions& completions_;
  Copier copier_;
  Pool<Chunk> chunks_;
  Pool<Staging> stagings_;
  std::size_t outgoing_bytes_ = 0;    // In the chunks of sends.
  std::size_t delivering_bytes_ = 0;  // In copies to a GPU.
  std::uint64_t messages_ = 0;
  std::uint64_t bytes_ = 0;
};

}  // namespace fairlead
