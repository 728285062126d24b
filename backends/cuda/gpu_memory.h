#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "cuda/gpus.h"
#include "fairlead/memory.h"

namespace fairlead::cuda {

/// The state behind fairlead_memory, whose calls these are. Those that are not noexcept throw Error.
class Memory {
 public:
  fairlead_memory_kind classify(const void* address) noexcept {
    // The driver answers at once until it is initialised, and a program can have no GPU memory before that.
    if (CUcontext current = nullptr; !initialised_ && probe_(&current) != CUDA_SUCCESS) return FAIRLEAD_MEMORY_HOST;
    return ask_driver(address);
  }

  /// Near the GPU that was last used, which is that of the message.
  void* allocate_staging(std::size_t bytes);
  void free_staging(void* staging) noexcept;
  void* allocate_scratch(const void* near, std::size_t bytes);
  void free_scratch(void* scratch) noexcept;

  void copy(void* to, const void* from, std::size_t bytes, void* token) noexcept;
  bool move(bool packs, const void* packed, const void* first, const fairlead_layout& layout, std::size_t offset,
            std::size_t bytes, void* token);
  bool reduce(fairlead_operator op, fairlead_scalar scalar, const void* left, const void* right, void* out,
              std::size_t count, void* token);
  int export_dma_buf(const void* data, std::size_t bytes);
  static void locate(const void* address, fairlead_gpu_info& info);
  static std::uint64_t find_allocation(const void* address, const void** base, std::size_t* bytes) noexcept;
  int poll(fairlead_copy_done done, void* context) noexcept;

 private:
  /// A copy that has ended, or failed, without a stream.
  struct Ended {
    void* token;
    std::string error;
  };

  fairlead_memory_kind ask_driver(const void* address) noexcept;

  bool initialised_ = false;
  decltype(Driver::cuCtxGetCurrent) probe_ = driver().cuCtxGetCurrent;
  Gpus gpus_;
  std::vector<Ended> ended_;
};

}  // namespace fairlead::cuda
