#include "cuda/gpus.h"

#include <algorithm>
#include <cstdint>
#include <utility>

#include "cuda/block_sources.h"

namespace fairlead::cuda {
namespace {

constexpr std::size_t kPinnedBytes = std::size_t{128} << 20;
constexpr std::size_t kIdleScratchBytes = std::size_t{256} << 20;

bool is_spent(Gpu& gpu) {
  if (gpu.context.is_alive() || gpu.to_host.is_busy() || gpu.from_host.is_busy() || gpu.within.is_busy()) return false;
  gpu.kernels.forget_layouts();
  return !gpu.pinned.has_lent() && !gpu.scratch.has_lent();
}

}  // namespace

Gpu::Gpu(const Context& its_context, std::unique_ptr<PrimaryContext> held)
    : primary(std::move(held)),
      context(its_context),
      default_stream(context),
      pinned(pinned_source(context), {.idle_bytes = kPinnedBytes, .all_bytes = kPinnedBytes}),
      scratch(device_source(context), {.idle_bytes = kIdleScratchBytes, .all_bytes = SIZE_MAX}),
      kernels(context, scratch),
      to_host(context),
      from_host(context),
      within(context) {}

Gpu& Gpus::of(const Pointer& pointer) {
  CUcontext handle = pointer.context != nullptr ? pointer.context : current_context_on(pointer.ordinal);
  if (handle != nullptr) return in(Context(handle));
  auto primary = std::make_unique<PrimaryContext>(pointer.ordinal);
  const Context context = primary->context();
  return in(context, std::move(primary));
}

Gpu& Gpus::in(const Context& context, std::unique_ptr<PrimaryContext> held) {
  if (const auto found = std::ranges::find(gpus_, context, &Gpu::context); found != gpus_.end()) {
    gpus_.splice(gpus_.begin(), gpus_, found);
    return gpus_.front();
  }
  gpus_.remove_if(is_spent);
  return gpus_.emplace_front(context, std::move(held));
}

}  // namespace fairlead::cuda
