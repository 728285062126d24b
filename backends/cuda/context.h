#pragma once

#include <cstddef>

#include "cuda/driver.h"

namespace fairlead::cuda {

/// What the driver knows of an address. All is zero for ordinary host memory, and before cuInit.
struct Pointer {
  CUcontext context = nullptr;  ///< Null for memory from a pool or from cuMemCreate, which belongs to none.
  unsigned memory_type = 0;     ///< A CUmemorytype.
  unsigned managed = 0;
  unsigned sync_memops = 0;
  int ordinal = 0;
  unsigned long long buffer_id = 0;

  static Pointer at(const void* address);

  bool is_on_gpu() const { return memory_type == CU_MEMORYTYPE_DEVICE || managed != 0; }
  bool is_pinned() const { return memory_type == CU_MEMORYTYPE_HOST && managed == 0; }
};

/// One life of a context, which it does not own: the program may destroy or reset it at any time between MPI calls,
/// and a later context may have the same handle.
class Context {
 public:
  Context() = default;
  /// Throws Error unless `handle` is alive.
  explicit Context(CUcontext handle);

  CUcontext handle() const { return handle_; }
  /// If not, all that was made in it is gone, and its handles must not reach the driver.
  bool is_alive() const;

  bool operator==(const Context&) const = default;

 private:
  CUcontext handle_ = nullptr;
  unsigned long long id_ = 0;
};

/// Null unless the calling thread has a context on that device.
CUcontext current_context_on(int ordinal);

/// Holds a device's primary context, and creates it if the program has not. Throws Error.
class PrimaryContext {
 public:
  explicit PrimaryContext(int ordinal);
  PrimaryContext(const PrimaryContext&) = delete;
  PrimaryContext& operator=(const PrimaryContext&) = delete;
  ~PrimaryContext();

  const Context& context() const { return context_; }

 private:
  CUdevice device_ = 0;
  Context context_;
};

/// While any thread of the program captures a graph, the driver refuses to allocate, wait or query, and spoils that
/// capture. Fairlead's work is no part of the graph, so this lifts the ban for the calling thread.
class OutsideCapture {
 public:
  OutsideCapture() : exchanged_(driver().cuThreadExchangeStreamCaptureMode(&mode_) == CUDA_SUCCESS) {}
  OutsideCapture(const OutsideCapture&) = delete;
  OutsideCapture& operator=(const OutsideCapture&) = delete;
  ~OutsideCapture() {
    if (exchanged_) driver().cuThreadExchangeStreamCaptureMode(&mode_);
  }

 private:
  CUstreamCaptureMode mode_ = CU_STREAM_CAPTURE_MODE_RELAXED;
  bool exchanged_;
};

/// Makes a context current on this thread, then puts back what was. Throws Error.
class Current {
 public:
  explicit Current(const Context& context);
  Current(const Current&) = delete;
  Current& operator=(const Current&) = delete;
  ~Current();

 private:
  OutsideCapture outside_capture_;
  bool pushed_ = false;
};

/// Calls `release` with `context` current, unless that has ended and taken its resources along. For destructors.
template <typename Release>
void release_in(const Context& context, const Release& release) noexcept {
  if (!context.is_alive() || driver().cuCtxPushCurrent(context.handle()) != CUDA_SUCCESS) return;
  const OutsideCapture outside_capture;
  release();
  CUcontext popped = nullptr;
  driver().cuCtxPopCurrent(&popped);
}

/// It never waits for the program's streams, and its kernels go ahead of theirs. Its end waits for its work.
class Stream {
 public:
  /// Throws Error.
  explicit Stream(const Context& context);
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;
  ~Stream();

  CUstream handle() const { return handle_; }

 private:
  Context context_;
  CUstream handle_ = nullptr;
};

class Event {
 public:
  /// Throws Error.
  explicit Event(const Context& context);
  Event(const Event&) = delete;
  Event& operator=(const Event&) = delete;
  ~Event();

  /// With the context current. Throws Error.
  void record(CUstream stream) { check(driver().cuEventRecord(handle_, stream), "cuEventRecord"); }
  /// CUDA_SUCCESS, CUDA_ERROR_NOT_READY, or why the work has failed.
  CUresult query() const;
  CUevent handle() const { return handle_; }

 private:
  Context context_;
  CUevent handle_ = nullptr;
};

}  // namespace fairlead::cuda
