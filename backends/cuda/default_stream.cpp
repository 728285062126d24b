#include "cuda/default_stream.h"

#include <chrono>
#include <thread>

#include "base/clock.h"

namespace fairlead::cuda {
namespace {

/// Longer than it takes to fill a GPU. A kernel that lasts longer still may be waiting for this very message.
constexpr std::chrono::milliseconds kPatience{500};

}  // namespace

void DefaultStream::settle(const void* address) {
  const Current current(context_);
  const unsigned on = 1;
  if (driver().cuPointerSetAttribute(&on, CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, device_pointer(address)) != CUDA_SUCCESS) {
    // Memory from cuMemCreate takes no mark, but a whole context does. If that fails too, every message waits.
    unsigned flags = 0;
    if (driver().cuCtxGetFlags(&flags) == CUDA_SUCCESS) {
      if (marked_context_ && (flags & CU_CTX_SYNC_MEMOPS) != 0) return;
      // The driver may report CU_CTX_MAP_HOST, which is always in force, but is not among the flags to set.
      marked_context_ = driver().cuCtxSetFlags((flags & ~CU_CTX_MAP_HOST) | CU_CTX_SYNC_MEMOPS) == CUDA_SUCCESS;
    }
  }
  await();
}

void DefaultStream::await() {
  // Any use of the default stream would spoil a graph that the program is capturing.
  CUstreamCaptureStatus capture{};
  if (driver().cuStreamIsCapturing(CU_STREAM_LEGACY, &capture) == CUDA_ERROR_STREAM_CAPTURE_IMPLICIT) return;
  if (!reached_) {
    reached_.emplace(context_);
  } else if (reached_->query() == CUDA_ERROR_NOT_READY) {
    return;  // It has outlasted our patience already.
  }
  reached_->record(CU_STREAM_LEGACY);
  const auto deadline = Clock::now() + kPatience;
  while (reached_->query() == CUDA_ERROR_NOT_READY && Clock::now() < deadline) std::this_thread::yield();
}

}  // namespace fairlead::cuda
