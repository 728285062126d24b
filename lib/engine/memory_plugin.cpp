#include "engine/memory_plugin.h"

#include <algorithm>
#include <cstdlib>

#include "base/error.h"

namespace fairlead {

static_assert(FAIRLEAD_MAX_LOC + 1 == kOperatorCount && FAIRLEAD_DOUBLE_DOUBLE + 1 == kScalarCount);

MemoryPlugin::MemoryPlugin(const fairlead_memory* table) : table_(table) {
  fairlead_reason why{};
  if (table != nullptr) state_ = table->open(&why);
}

MemoryPlugin::~MemoryPlugin() {
  if (state_ != nullptr) table_->close(state_);
}

fairlead_gpu_info MemoryPlugin::locate(const Buffer& on_gpu) const {
  fairlead_gpu_info gpu{};
  gpu.size = sizeof gpu;
  if (table_->locate != nullptr) table_->locate(state_, first_byte(on_gpu), &gpu);
  gpu.sysfs_device[sizeof gpu.sysfs_device - 1] = '\0';
  return gpu;
}

Lease MemoryPlugin::staging(std::size_t bytes) {
  const std::size_t room = std::max<std::size_t>(bytes, 1);
  if (void* memory = state_ == nullptr ? nullptr : table_->allocate_staging(state_, room)) {
    return {memory, bytes, FAIRLEAD_MEMORY_HOST, {table_->free_staging, state_}};
  }
  void* memory = std::malloc(room);
  if (memory == nullptr) fatal(concat("out of host memory: ", bytes, " bytes are needed to stage GPU memory"));
  return {memory, bytes, FAIRLEAD_MEMORY_HOST, {[](fairlead_memory_state*, void* own) { std::free(own); }, nullptr}};
}

Lease MemoryPlugin::scratch(const Buffer& near, std::size_t bytes) {
  if (!is_on_gpu(near) || table_->allocate_scratch == nullptr || table_->free_scratch == nullptr) return {};
  void* memory = table_->allocate_scratch(state_, first_byte(near), std::max<std::size_t>(bytes, 1));
  return {memory, bytes, FAIRLEAD_MEMORY_GPU, {table_->free_scratch, state_}};
}

bool MemoryPlugin::count(bool started, Waiter& waiter) {
  waiter.pieces_ += started ? 1 : 0;
  pieces_ += started ? 1 : 0;
  return started;
}

fairlead_layout MemoryPlugin::flatten(const Layout& layout) {
  const auto kept = std::ranges::find_if(layouts_, [&](const FlatLayout& flat) { return flat.describes(layout); });
  if (kept != layouts_.end()) {
    layouts_.splice(layouts_.begin(), layouts_, kept);
  } else {
    if (layouts_.size() == kKeptLayouts) layouts_.pop_back();
    layouts_.emplace_front(layout);
  }
  return layouts_.front().view();
}

bool MemoryPlugin::try_copy(const Buffer& to, const Buffer& from, Waiter& waiter) {
  const std::size_t bytes = from.bytes;
  if (bytes == 0) return true;
  if (!is_on_gpu(to) && !is_on_gpu(from)) {
    to.layout == nullptr ? from.pack(0, to.base, bytes) : to.unpack(0, from.base, bytes);
    return true;
  }
  if (from.layout != nullptr) {
    if (table_->pack == nullptr) return false;
    const fairlead_layout flat = flatten(*from.layout);
    return count(table_->pack(state_, to.base, first_byte(from), &flat, from.skip, bytes, &waiter) != 0, waiter);
  }
  if (to.layout != nullptr) {
    if (table_->unpack == nullptr) return false;
    const fairlead_layout flat = flatten(*to.layout);
    return count(table_->unpack(state_, from.base, first_byte(to), &flat, to.skip, bytes, &waiter) != 0, waiter);
  }
  table_->copy(state_, to.base, from.base, bytes, &waiter);
  return count(true, waiter);
}

void MemoryPlugin::copy(const Buffer& to, const Buffer& from, Waiter& waiter) {
  if (try_copy(to, from, waiter)) return;
  const bool packs = from.layout != nullptr;
  const Buffer& scattered = packs ? from : to;
  std::byte* packed = packs ? to.base : from.base;
  scattered.layout->for_each_run(scattered.skip, from.bytes, [&](std::ptrdiff_t displacement, std::size_t length) {
    std::byte* run = displaced(scattered.base, displacement);
    table_->copy(state_, packs ? packed : run, packs ? run : packed, length, &waiter);
    count(true, waiter);
    packed += length;
  });
}

bool MemoryPlugin::can_reduce(Operator op, Scalar scalar) const {
  return state_ != nullptr && table_->can_reduce != nullptr && table_->reduce != nullptr &&
         table_->can_reduce(state_, static_cast<fairlead_operator>(op), static_cast<fairlead_scalar>(scalar)) != 0;
}

bool MemoryPlugin::try_reduce(Operator op, Scalar scalar, const Buffer& left, const Buffer& right, const Buffer& out,
                              Waiter& waiter) {
  return can_reduce(op, scalar) &&
         count(table_->reduce(state_, static_cast<fairlead_operator>(op), static_cast<fairlead_scalar>(scalar),
                              left.base, right.base, out.base, out.bytes / size_of(scalar), &waiter) != 0,
               waiter);
}

// Waiters start more work, which a plugin need not expect from within its `poll`.
int MemoryPlugin::poll() {
  const auto done = [](void* context, void* token, const char* error) noexcept {
    if (error != nullptr) fatal(concat("a copy to or from device memory failed: ", error));
    auto& self = *static_cast<MemoryPlugin*>(context);
    auto* waiter = static_cast<Waiter*>(token);
    --self.pieces_;
    if (--waiter->pieces_ == 0) self.woken_.push_back(waiter);
  };
  const int reported = table_->poll(state_, done, this);
  for (Waiter* waiter : woken_) waiter->wake();
  woken_.clear();
  return reported;
}

}  // namespace fairlead
