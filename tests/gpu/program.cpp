#include "gpu/program.h"

#include <dlfcn.h>

#include <cstdlib>
#include <cstring>

#include "base/error.h"
#include "cuda/memory_table.h"

namespace fairlead::test {
namespace {

cuda::Context current_context() {
  CUcontext current = nullptr;
  CALL_DRIVER(cuCtxGetCurrent, &current);
  return cuda::Context(current);
}

}  // namespace

void* driver_symbol(const char* name) {
  static void* const library = dlopen("libcuda.so.1", RTLD_LAZY);
  void* symbol = library == nullptr ? nullptr : dlsym(library, name);
  if (symbol == nullptr) throw Error("the driver has no ", name);
  return symbol;
}

std::string start_driver() {
  if (!cuda::driver().problem.empty()) return cuda::driver().problem;
  const CUresult result = reinterpret_cast<decltype(&cuInit)>(driver_symbol("cuInit"))(0);
  return result == CUDA_SUCCESS ? "" : "cuInit gave " + cuda::describe(result);
}

const fairlead_memory* cuda_memory() { return &cuda::memory_table(); }

// By its oldest name, which every driver has, and whose parameters do not depend on the toolkit.
OwnContext::OwnContext(int ordinal) {
  CUdevice device = 0;
  CALL_DRIVER(cuDeviceGet, &device, ordinal);
  const auto create = reinterpret_cast<CUresult (*)(CUcontext*, unsigned, CUdevice)>(driver_symbol("cuCtxCreate_v2"));
  cuda::check(create(&handle_, 0, device), "cuCtxCreate");
}

OwnContext::~OwnContext() {
  try {
    CALL_DRIVER(cuCtxDestroy, handle_);
  } catch (const Error& error) {
    fatal(error.what());
  }
}

Memory::Memory(Kind kind, std::size_t bytes) : kind_(kind), bytes_(bytes), context_(current_context()) {
  void* host = nullptr;
  switch (kind) {
    case Kind::kPageable:
      host = std::malloc(bytes);
      break;
    case Kind::kPinned:
      CALL_DRIVER(cuMemAllocHost, &host, bytes);
      break;
    case Kind::kDevice:
      CALL_DRIVER(cuMemAlloc, &address_, bytes);
      break;
    case Kind::kManaged:
      CALL_DRIVER(cuMemAllocManaged, &address_, bytes, CU_MEM_ATTACH_GLOBAL);
      break;
    case Kind::kPool:
      CALL_DRIVER(cuMemAllocAsync, &address_, bytes, nullptr);
      CALL_DRIVER(cuStreamSynchronize, nullptr);
      break;
    case Kind::kCreated:
      create();
      break;
  }
  if (host != nullptr) address_ = cuda::device_pointer(host);
}

void Memory::create() {
  CUmemAllocationProp properties{};
  properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
  properties.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
  CALL_DRIVER(cuCtxGetDevice, &properties.location.id);
  std::size_t grain = 0;
  CALL_DRIVER(cuMemGetAllocationGranularity, &grain, &properties, CU_MEM_ALLOC_GRANULARITY_MINIMUM);
  mapped_bytes_ = (bytes_ + grain - 1) / grain * grain;
  CUmemGenericAllocationHandle handle = 0;
  CALL_DRIVER(cuMemCreate, &handle, mapped_bytes_, &properties, 0);
  CALL_DRIVER(cuMemAddressReserve, &address_, mapped_bytes_, 0, 0, 0);
  CALL_DRIVER(cuMemMap, address_, mapped_bytes_, 0, handle, 0);
  CALL_DRIVER(cuMemRelease, handle);
  const CUmemAccessDesc access{properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  CALL_DRIVER(cuMemSetAccess, address_, mapped_bytes_, &access, 1);
}

Memory::~Memory() {
  try {
    release();
  } catch (const Error& error) {
    fatal(error.what());
  }
}

void Memory::release() {
  const cuda::Current current(context_);
  switch (kind_) {
    case Kind::kPageable:
      return std::free(data());
    case Kind::kPinned:
      return CALL_DRIVER(cuMemFreeHost, data());
    case Kind::kDevice:
    case Kind::kManaged:
    case Kind::kPool:
      return CALL_DRIVER(cuMemFree, address_);
    case Kind::kCreated:
      CALL_DRIVER(cuMemUnmap, address_, mapped_bytes_);
      CALL_DRIVER(cuMemAddressFree, address_, mapped_bytes_);
  }
}

void Memory::write(std::span<const std::byte> contents) {
  const cuda::Current current(context_);
  CALL_DRIVER(cuMemcpy, address_, cuda::device_pointer(contents.data()), contents.size());
  CALL_DRIVER(cuStreamSynchronize, nullptr);
}

std::vector<std::byte> Memory::read() const {
  const cuda::Current current(context_);
  std::vector<std::byte> contents(bytes_);
  CALL_DRIVER(cuMemcpy, cuda::device_pointer(contents.data()), address_, bytes_);
  return contents;
}

}  // namespace fairlead::test
