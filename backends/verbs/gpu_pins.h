#pragma once

#include <cstdint>

#include "fairlead/transport.h"
#include "handles.h"
#include "page_watcher.h"

namespace fairlead::verbs {

/// Registers GPU memory: as a dma-buf where the adapter and the GPU have that, or else by nvidia-peermem.
class GpuPins {
 public:
  struct Allocation {
    std::uint64_t id = 0;  ///< 0 unless a registration of it may be kept.
    Span span;
  };

  GpuPins(ibv_pd& domain, const fairlead_job& job, bool has_peer_memory);

  /// Whether the adapter has either way. The GPU may still refuse.
  bool has_a_way() const { return takes_dma_bufs_ || has_peer_memory_; }
  Allocation allocation_at(std::uintptr_t address) const;
  /// Null, with errno set, if neither way works. The region's addresses are the program's.
  Region pin(Span span, int access) const;

 private:
  Region pin_dma_buf(Span span, int access) const;

  ibv_pd& domain_;
  const fairlead_job& job_;
  bool job_knows_gpus_;
  bool takes_dma_bufs_;
  bool has_peer_memory_;
};

}  // namespace fairlead::verbs
