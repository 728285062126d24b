#include "engine/stager.h"

#include <algorithm>
#include <utility>

#include "base/error.h"

namespace fairlead {

Stager::Stager(const fairlead_memory* table, Completions& completions) : table_(table), completions_(completions) {
  fairlead_reason why{};
  if (table != nullptr) state_ = table->open(&why);
}

Stager::~Stager() {
  if (state_ != nullptr) table_->close(state_);
}

void Stager::substitute(Operation& operation, std::size_t bytes) {
  Staging& staging = stagings_.take();
  staging.finishes = false;
  void* memory = table_->allocate_staging(state_, std::max<std::size_t>(bytes, 1));
  if (memory == nullptr) {
    staging.ordinary = std::make_unique_for_overwrite<std::byte[]>(bytes);
    memory = staging.ordinary.get();
  }
  staging.original = std::exchange(operation.buffer, Buffer::of(memory, bytes));
  operation.staging = &staging;
}

void Stager::fetch(Send& send) {
  substitute(send, send.buffer.bytes);
  copy(send, send.buffer.bytes, Direction::kIn);
}

void Stager::copy(Operation& operation, std::size_t bytes, Direction direction) {
  const Buffer& original = operation.staging->original;
  std::byte* staged = operation.buffer.base;
  const auto copy_run = [&](std::ptrdiff_t displacement, std::size_t length) {
    std::byte* user = displaced(original.base, displacement);
    ++operation.staging->copies;
    ++copies_;
    const bool in = direction == Direction::kIn;
    table_->copy(state_, in ? staged : user, in ? user : staged, length, &operation);
    staged += length;
  };
  if (original.layout != nullptr) {
    original.layout->for_each_run(original.skip, bytes, copy_run);
  } else if (bytes != 0) {
    copy_run(0, bytes);
  }
}

void Stager::finish_after_copies(Operation& operation) {
  Staging& staging = *operation.staging;
  staging.finishes = true;
  if (staging.copies != 0) return;
  if (!staging.ordinary) table_->free_staging(state_, operation.buffer.base);
  staging.ordinary.reset();
  operation.buffer = staging.original;
  operation.staging = nullptr;
  stagings_.give_back(staging);
  completions_.finish(operation);
}

int Stager::poll() {
  const auto done = [](void* context, void* token, const char* error) noexcept {
    if (error != nullptr) fatal(concat("a copy to or from device memory failed: ", error));
    auto& self = *static_cast<Stager*>(context);
    auto& operation = *static_cast<Operation*>(token);
    --self.copies_;
    --operation.staging->copies;
    if (operation.staging->finishes) self.finish_after_copies(operation);
  };
  return table_->poll(state_, done, this);
}

}  // namespace fairlead
