#include "gpu_pins.h"

#include <unistd.h>

#include <cstddef>

namespace fairlead::verbs {
namespace {

// No capability tells. An adapter that has the call objects to the descriptor instead.
bool adapter_takes_dma_bufs(ibv_pd& domain) {
  errno = 0;
  const Region region(ibv_reg_dmabuf_mr(&domain, 0, 0, 0, -1, 0));
  return errno != EOPNOTSUPP && errno != EPROTONOSUPPORT && errno != ENOSYS;
}

}  // namespace

GpuPins::GpuPins(ibv_pd& domain, const fairlead_job& job, bool has_peer_memory)
    : domain_(domain),
      job_(job),
      job_knows_gpus_(job.size > offsetof(fairlead_job, export_dma_buf)),
      takes_dma_bufs_(job_knows_gpus_ && job.export_dma_buf != nullptr && adapter_takes_dma_bufs(domain)),
      has_peer_memory_(has_peer_memory) {}

GpuPins::Allocation GpuPins::allocation_at(std::uintptr_t address) const {
  if (!job_knows_gpus_ || job_.find_allocation == nullptr) return {};
  const void* base = nullptr;
  std::size_t bytes = 0;
  const std::uint64_t id = job_.find_allocation(job_.context, reinterpret_cast<void*>(address), &base, &bytes);
  return {id, {reinterpret_cast<std::uintptr_t>(base), reinterpret_cast<std::uintptr_t>(base) + bytes}};
}

Region GpuPins::pin(Span span, int access) const {
  errno = EOPNOTSUPP;
  Region region = takes_dma_bufs_ ? pin_dma_buf(span, access) : nullptr;
  if (region || !has_peer_memory_) return region;
  return Region(ibv_reg_mr(&domain_, reinterpret_cast<void*>(span.begin), span.end - span.begin, access));
}

// The region holds the dma-buf, so its descriptor can go at once.
Region GpuPins::pin_dma_buf(Span span, int access) const {
  const std::size_t bytes = span.end - span.begin;
  const int descriptor = job_.export_dma_buf(job_.context, reinterpret_cast<void*>(span.begin), bytes);
  if (descriptor < 0) {
    errno = EOPNOTSUPP;
    return nullptr;
  }
  Region region(ibv_reg_dmabuf_mr(&domain_, span.begin % sysconf(_SC_PAGESIZE), bytes, span.begin, descriptor, access));
  const int error = errno;
  close(descriptor);
  errno = error;
  return region;
}

}  // namespace fairlead::verbs
