#include "contexts.h"

#include "regions.h"
#include "streams.h"

namespace stand_in {
namespace {

using Contexts = Handles<CUcontext, Context>;

struct Primary {
  CUcontext handle = nullptr;
  int users = 0;
  unsigned flags = 0;
};

/// Plain data, so that it outlasts the destructors of a program's statics.
struct Stack {
  static constexpr int kMostDepth = 64;
  CUcontext handles[kMostDepth];
  int depth;

  CUcontext top() const { return depth == 0 ? nullptr : handles[depth - 1]; }
  void push(CUcontext handle) {
    require(depth < kMostDepth, CUDA_ERROR_OUT_OF_MEMORY);
    handles[depth++] = handle;
  }
};

thread_local Stack stack;

Primary& primary_of(CUdevice device) {
  static auto& primaries = *new std::map<int, Primary>;
  return primaries[gpu_of(device)];
}

ContextPtr any_context(CUcontext handle) { return Contexts::get(handle, CUDA_ERROR_INVALID_CONTEXT); }
bool is_active(const Primary& primary) { return primary.handle != nullptr && any_context(primary.handle)->is_alive; }

CUcontext create(CUdevice device, unsigned flags, CUcontext handle) {
  const auto context = std::make_shared<Context>();
  context->gpu = gpu_of(device);
  context->flags = flags;
  context->id = static_cast<unsigned long long>(++counter("contexts_made"));
  context->handle = handle != nullptr ? handle : Contexts::add(context);
  Contexts::all()[context->handle] = context;
  ++counter("contexts");
  return context->handle;
}

void destroy(const ContextPtr& context) {
  if (!context->is_alive) return;
  finish_all(*context);
  context->is_alive = false;
  forget_streams(*context);
  remove_regions(*context);
  --counter("contexts");
}

CUresult create_and_push(const char* function, CUcontext* handle, unsigned flags, CUdevice device) {
  return call(function, [&] {
    require(handle != nullptr);
    stack.push(*handle = create(device, flags, nullptr));
  });
}

void synchronize(const ContextPtr& context) {
  finish_all(*context);
  context->require_usable();
}

}  // namespace

ContextPtr context_of(CUcontext handle) {
  ContextPtr context = any_context(handle);
  context->require_usable();
  return context;
}

ContextPtr current_context() { return context_of(stack.top()); }

}  // namespace stand_in

using namespace stand_in;

CUresult cuDevicePrimaryCtxRetain(CUcontext* handle, CUdevice device) {
  return call(__func__, [&] {
    Primary& primary = primary_of(device);
    require(handle != nullptr);
    if (!is_active(primary)) primary.handle = create(device, primary.flags, primary.handle);
    ++primary.users;
    *handle = primary.handle;
  });
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device) {
  return call(__func__, [&] {
    Primary& primary = primary_of(device);
    require(primary.users > 0, CUDA_ERROR_INVALID_CONTEXT);
    if (--primary.users == 0) destroy(any_context(primary.handle));
  });
}

CUresult cuDevicePrimaryCtxReset(CUdevice device) {
  return call(__func__, [&] {
    if (is_active(primary_of(device))) destroy(any_context(primary_of(device).handle));
  });
}

CUresult cuDevicePrimaryCtxSetFlags(CUdevice device, unsigned flags) {
  return call(__func__, [&] { primary_of(device).flags = flags; });
}

CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned* flags, int* active) {
  return call(__func__, [&] {
    give(flags, primary_of(device).flags);
    give(active, is_active(primary_of(device)));
  });
}

#pragma GCC visibility push(default)
extern "C" {

CUresult cuCtxCreate_v2(CUcontext* handle, unsigned flags, CUdevice device) {
  return create_and_push(__func__, handle, flags, device);
}

CUresult cuCtxCreate_v3(CUcontext* handle, CUexecAffinityParam*, int, unsigned flags, CUdevice device) {
  return create_and_push(__func__, handle, flags, device);
}

#if CUDA_VERSION >= 12050
CUresult cuCtxCreate_v4(CUcontext* handle, CUctxCreateParams*, unsigned flags, CUdevice device) {
  return create_and_push(__func__, handle, flags, device);
}
#endif

CUresult cuCtxGetDevice_v2(CUdevice* device, CUcontext handle) {
  return call(__func__, [&] { give(device, device_of(context_of(handle != nullptr ? handle : stack.top())->gpu)); });
}

CUresult cuCtxSynchronize_v2(CUcontext handle) {
  return call(__func__, [&] { synchronize(context_of(handle != nullptr ? handle : stack.top())); });
}
}
#pragma GCC visibility pop

CUresult cuCtxGetDevice(CUdevice* device) { return cuCtxGetDevice_v2(device, nullptr); }
CUresult cuCtxSynchronize() { return cuCtxSynchronize_v2(nullptr); }

CUresult cuCtxDestroy(CUcontext handle) {
  return call(__func__, [&] {
    const ContextPtr context = any_context(handle);
    require(context->is_alive && primary_of(device_of(context->gpu)).handle != handle, CUDA_ERROR_INVALID_CONTEXT);
    destroy(context);
    if (stack.top() == handle) --stack.depth;
  });
}

CUresult cuCtxPushCurrent(CUcontext handle) {
  return call(__func__, [&] { stack.push(any_context(handle)->handle); });
}

CUresult cuCtxPopCurrent(CUcontext* handle) {
  return call(__func__, [&] {
    require(stack.depth > 0, CUDA_ERROR_INVALID_CONTEXT);
    if (handle != nullptr) *handle = stack.top();
    --stack.depth;
  });
}

CUresult cuCtxSetCurrent(CUcontext handle) {
  return call(__func__, [&] {
    if (handle != nullptr) any_context(handle);
    if (stack.depth > 0) --stack.depth;
    if (handle != nullptr) stack.push(handle);
  });
}

CUresult cuCtxGetCurrent(CUcontext* handle) {
  return call(__func__, [&] { give(handle, stack.top()); });
}

CUresult cuCtxGetFlags(unsigned* flags) {
  return call(__func__, [&] { give(flags, current_context()->flags | CU_CTX_MAP_HOST); });
}

CUresult cuCtxSetFlags(unsigned flags) {
  return call(__func__, [&] {
    require((flags & (~CU_CTX_FLAGS_MASK | CU_CTX_MAP_HOST)) == 0);
    current_context()->flags = flags;
  });
}

CUresult cuCtxGetId(CUcontext handle, unsigned long long* id) {
  return call(__func__, [&] {
    const ContextPtr context = any_context(handle != nullptr ? handle : stack.top());
    require(context->is_alive, CUDA_ERROR_CONTEXT_IS_DESTROYED);
    give(id, context->id);
  });
}

CUresult cuCtxGetApiVersion(CUcontext handle, unsigned* version) {
  return call(__func__, [&] {
    context_of(handle != nullptr ? handle : stack.top());
    give(version, 3020);
  });
}

CUresult cuCtxGetStreamPriorityRange(int* least, int* greatest) {
  return call(__func__, [&] {
    current_context();
    if (least != nullptr) *least = 0;
    if (greatest != nullptr) *greatest = kGreatestPriority;
  });
}

CUresult cuCtxEnablePeerAccess(CUcontext handle, unsigned flags) {
  return call(__func__, [&] {
    const ContextPtr context = current_context();
    const ContextPtr peer = context_of(handle);
    require(flags == 0);
    require(context->gpu != peer->gpu && machine().has_peer_access(context->gpu, peer->gpu),
            CUDA_ERROR_PEER_ACCESS_UNSUPPORTED);
    require(context->peers.insert(peer->id).second, CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED);
  });
}

CUresult cuCtxDisablePeerAccess(CUcontext handle) {
  return call(__func__, [&] {
    require(current_context()->peers.erase(context_of(handle)->id) != 0, CUDA_ERROR_PEER_ACCESS_NOT_ENABLED);
  });
}
