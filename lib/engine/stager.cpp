#include "engine/stager.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "base/backoff.h"
#include "base/error.h"
#include "select/pricing.h"

namespace fairlead {
namespace {

constexpr int kChunksAhead = 4;

Chunk* chunk_holding(Operation& operation, std::size_t offset) {
  if (operation.staging == nullptr) return nullptr;
  for (Chunk& chunk : operation.staging->chunks) {
    if (offset - chunk.offset < chunk.bytes) return &chunk;
  }
  return nullptr;
}

}  // namespace

void Chunk::wake() { staging->stager->on_copied(*this); }

Lease Stager::host_memory(const Operation& operation, std::size_t bytes) {
  if (!may_stage(operation)) {
    const std::string& stager = config_.staging.transport;
    fatal(concat("a message between this rank's GPU and rank ", operation.peer,
                 " must be staged through host memory, as no allowed transport can read it in place, but "
                 "FAIRLEAD_TRANSPORTS leaves out ",
                 stager, ", which does all staging. Add ", stager,
                 " to a list of transports to allow, or take it out of one that starts with ^."));
  }
  return memory_.staging(bytes);
}

Chunk& Stager::add_chunk(Operation& operation, bool receives, std::size_t offset, Lease memory) {
  if (operation.staging == nullptr) {
    operation.staging = &stagings_.take();
    *operation.staging = {this, &operation, {}, 0, receives, false};
  }
  Chunk& chunk = chunks_.take();
  chunk.staging = operation.staging;
  chunk.offset = offset;
  chunk.bytes = memory.buffer().bytes;
  chunk.memory = std::move(memory);
  operation.staging->chunks.push_back(chunk);
  return chunk;
}

void Stager::drop(Chunk& chunk) {
  if (!chunk.staging->receives) outgoing_bytes_ -= chunk.bytes;
  chunk.staging->chunks.erase(chunk.staging->chunks.iterator_to(chunk));
  chunk.memory = {};
  chunks_.give_back(chunk);
}

Chunk& Stager::start_fetch(Send& send, std::size_t offset, std::size_t end) {
  const std::size_t bytes = std::min(end - offset, staging_chunk(send.buffer.bytes));
  Chunk& chunk = add_chunk(send, false, offset, host_memory(send, bytes));
  outgoing_bytes_ += bytes;
  memory_.copy(chunk.memory.buffer(), send.buffer.part(offset, bytes), chunk);
  return chunk;
}

void Stager::fetch_ahead(Send& send, std::size_t offset, std::size_t end) {
  if (!may_stage(send)) return;
  for (int ahead = 0; ahead < kChunksAhead && offset < end && outgoing_bytes_ < kBudget; ++ahead) {
    const Chunk* chunk = chunk_holding(send, offset);
    if (chunk == nullptr) chunk = &start_fetch(send, offset, end);
    offset = chunk->offset + chunk->bytes;
  }
}

// The chunk that is due ignores the budget, which those of a stalled peer may hold.
Buffer Stager::fetch(Send& send, std::size_t offset, std::size_t end) {
  if (offset == end) return {};
  const Chunk* chunk = chunk_holding(send, offset);
  if (chunk == nullptr) chunk = &start_fetch(send, offset, end);
  fetch_ahead(send, offset, end);
  if (chunk->is_waiting()) return {};
  return chunk->memory.buffer().part(offset - chunk->offset, std::min(end, chunk->offset + chunk->bytes) - offset);
}

void Stager::release_chunk(Send& send, std::size_t offset) { drop(*chunk_holding(send, offset)); }

// A fragment cannot be refused, so a wire that is faster than the GPU's bus is held up here.
Chunk* Stager::open(Receive& receive, std::size_t offset, std::size_t bytes, fairlead_memory_kind kind) {
  for (Backoff backoff; delivering_bytes_ > kBudget;) backoff.pause_unless(memory_.poll() != 0);
  Lease memory = kind == FAIRLEAD_MEMORY_GPU ? memory_.scratch(receive.buffer, bytes) : host_memory(receive, bytes);
  return memory ? &add_chunk(receive, true, offset, std::move(memory)) : nullptr;
}

void Stager::land(Receive& receive, std::size_t offset, std::span<const std::byte> data, std::size_t end) {
  while (!data.empty()) {
    Chunk* chunk = chunk_holding(receive, offset);
    if (chunk == nullptr) {
      const std::size_t room = std::min(end - offset, staging_chunk(receive.received_bytes()));
      chunk = open(receive, offset, room, FAIRLEAD_MEMORY_HOST);
    }
    const std::size_t bytes = std::min(data.size(), chunk->offset + chunk->bytes - offset);
    std::memcpy(chunk->memory.data() + (offset - chunk->offset), data.data(), bytes);
    data = data.subspan(bytes);
    offset += bytes;
    if (offset == chunk->offset + chunk->bytes) deliver(*chunk);
  }
}

void Stager::deliver(Chunk& chunk) {
  const Buffer filled = chunk.memory.buffer();
  delivering_bytes_ += chunk.bytes;
  if (!is_on_gpu(filled)) chunk.staging->delivered += chunk.bytes;
  memory_.copy(chunk.staging->operation->buffer.part(chunk.offset, chunk.bytes), filled, chunk);
}

void Stager::on_copied(Chunk& chunk) {
  Staging& staging = *chunk.staging;
  if (staging.receives) delivering_bytes_ -= chunk.bytes;
  if (staging.receives || staging.finishes) drop(chunk);
  if (staging.finishes && staging.chunks.empty()) finish_after_copies(staging);
}

void Stager::finish_after_copies(Staging& staging) {
  staging.finishes = true;
  for (auto next = staging.chunks.begin(); next != staging.chunks.end();) {
    if (Chunk& chunk = *next++; !chunk.is_waiting()) drop(chunk);
  }
  if (!staging.chunks.empty()) return;
  Operation& operation = *staging.operation;
  if (staging.delivered != 0) {
    const auto& receive = static_cast<const Receive&>(operation);
    if (!receive.from_gpu && receive.peer != config_.rank && is_reported(receive.found)) {
      ++messages_;
      bytes_ += staging.delivered;
    }
  }
  operation.staging = nullptr;
  stagings_.give_back(staging);
  completions_.finish(operation);
}

}  // namespace fairlead
