#include "cuda/context.h"

#include <array>

#include "base/error.h"

namespace fairlead::cuda {

Pointer Pointer::at(const void* address) {
  Pointer pointer;
  std::array names{CU_POINTER_ATTRIBUTE_CONTEXT,        CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
                   CU_POINTER_ATTRIBUTE_IS_MANAGED,     CU_POINTER_ATTRIBUTE_SYNC_MEMOPS,
                   CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, CU_POINTER_ATTRIBUTE_BUFFER_ID};
  std::array<void*, names.size()> values{&pointer.context,     &pointer.memory_type, &pointer.managed,
                                         &pointer.sync_memops, &pointer.ordinal,     &pointer.buffer_id};
  const CUresult result =
      driver().cuPointerGetAttributes(names.size(), names.data(), values.data(), device_pointer(address));
  return result == CUDA_SUCCESS && pointer.memory_type != 0 ? pointer : Pointer{};
}

Context::Context(CUcontext handle) : handle_(handle) { check(driver().cuCtxGetId(handle, &id_), "cuCtxGetId"); }

bool Context::is_alive() const {
  unsigned long long id = 0;
  return handle_ != nullptr && driver().cuCtxGetId(handle_, &id) == CUDA_SUCCESS && id == id_;
}

CUcontext current_context_on(int ordinal) {
  CUcontext current = nullptr;
  CUdevice its_device = 0;
  CUdevice wanted = 0;
  const bool fits = driver().cuCtxGetCurrent(&current) == CUDA_SUCCESS && current != nullptr &&
                    driver().cuCtxGetDevice(&its_device) == CUDA_SUCCESS &&
                    driver().cuDeviceGet(&wanted, ordinal) == CUDA_SUCCESS && its_device == wanted;
  return fits ? current : nullptr;
}

PrimaryContext::PrimaryContext(int ordinal) {
  check(driver().cuDeviceGet(&device_, ordinal), "cuDeviceGet");
  CUcontext handle = nullptr;
  check(driver().cuDevicePrimaryCtxRetain(&handle, device_), "cuDevicePrimaryCtxRetain");
  try {
    context_ = Context(handle);
  } catch (const Error&) {
    driver().cuDevicePrimaryCtxRelease(device_);
    throw;
  }
}

// A reset does not release the context, so this is due even after one.
PrimaryContext::~PrimaryContext() { driver().cuDevicePrimaryCtxRelease(device_); }

Current::Current(const Context& context) {
  CUcontext current = nullptr;
  if (driver().cuCtxGetCurrent(&current) == CUDA_SUCCESS && current == context.handle()) return;
  check(driver().cuCtxPushCurrent(context.handle()), "cuCtxPushCurrent");
  pushed_ = true;
}

Current::~Current() {
  CUcontext popped = nullptr;
  if (pushed_) driver().cuCtxPopCurrent(&popped);
}

Stream::Stream(const Context& context) : context_(context) {
  const Current current(context);
  int least = 0;
  int greatest = 0;
  if (driver().cuCtxGetStreamPriorityRange(&least, &greatest) == CUDA_SUCCESS &&
      driver().cuStreamCreateWithPriority(&handle_, CU_STREAM_NON_BLOCKING, greatest) == CUDA_SUCCESS) {
    return;
  }
  check(driver().cuStreamCreate(&handle_, CU_STREAM_NON_BLOCKING), "cuStreamCreate");
}

Stream::~Stream() {
  release_in(context_, [this] {
    driver().cuStreamSynchronize(handle_);
    driver().cuStreamDestroy(handle_);
  });
}

Event::Event(const Context& context) : context_(context) {
  const Current current(context);
  check(driver().cuEventCreate(&handle_, CU_EVENT_DISABLE_TIMING), "cuEventCreate");
}

Event::~Event() {
  release_in(context_, [this] { driver().cuEventDestroy(handle_); });
}

CUresult Event::query() const {
  const OutsideCapture outside_capture;
  return driver().cuEventQuery(handle_);
}

}  // namespace fairlead::cuda
