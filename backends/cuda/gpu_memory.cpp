#include "cuda/gpu_memory.h"

#include <unistd.h>

#include <array>
#include <cstring>
#include <exception>
#include <utility>

#include "datatype/reduction.h"

namespace fairlead::cuda {
namespace {

/// The address by which a kernel finds those bytes when it runs where `home` is, whose context is current; or 0.
CUdeviceptr reachable(const void* address, std::size_t bytes, const Pointer& home, const Gpu& gpu) {
  const Pointer pointer = Pointer::at(address);
  if (pointer.is_on_gpu()) {
    const bool is_here =
        pointer.context == nullptr ? pointer.ordinal == home.ordinal : pointer.context == gpu.context.handle();
    return is_here ? device_pointer(address) : 0;
  }
  if (!pointer.is_pinned()) return 0;
  // A program may have pinned only a part of its buffer.
  const Pointer last = Pointer::at(static_cast<const std::byte*>(address) + bytes - 1);
  CUdeviceptr mapped = 0;
  const bool is_mapped = last.is_pinned() && last.buffer_id == pointer.buffer_id &&
                         driver().cuMemHostGetDevicePointer(&mapped, const_cast<void*>(address), 0) == CUDA_SUCCESS;
  return is_mapped ? mapped : 0;
}

bool is_one_allocation(const void* address, std::size_t bytes) {
  return Pointer::at(address).buffer_id == Pointer::at(static_cast<const std::byte*>(address) + bytes - 1).buffer_id;
}

/// A program may have pinned its host buffer in parts, and the driver refuses a copy that crosses the edge of one.
CUresult copy_in_halves(CUdeviceptr to, CUdeviceptr from, std::size_t bytes, CUstream stream) {
  const CUresult whole = driver().cuMemcpyAsync(to, from, bytes, stream);
  if (whole != CUDA_ERROR_INVALID_VALUE || bytes < 2) return whole;
  const std::size_t half = bytes / 2;
  const CUresult first = copy_in_halves(to, from, half, stream);
  return first != CUDA_SUCCESS ? first : copy_in_halves(to + half, from + half, bytes - half, stream);
}

}  // namespace

fairlead_memory_kind Memory::ask_driver(const void* address) noexcept {
  initialised_ = true;
  const Pointer pointer = Pointer::at(address);
  if (!pointer.is_on_gpu()) return FAIRLEAD_MEMORY_HOST;
  try {
    Gpu& gpu = gpus_.of(pointer);
    if (pointer.sync_memops == 0) gpu.default_stream.settle(address);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the first copy meets the same fault, and says so.
  }
  return FAIRLEAD_MEMORY_GPU;
}

void* Memory::allocate_staging(std::size_t bytes) {
  Gpu* gpu = gpus_.latest();
  return gpu == nullptr ? nullptr : gpu->pinned.take(bytes);
}

void Memory::free_staging(void* staging) noexcept {
  for (Gpu& gpu : gpus_) {
    if (gpu.pinned.give_back(staging)) return;
  }
}

void* Memory::allocate_scratch(const void* near, std::size_t bytes) {
  const Pointer pointer = Pointer::at(near);
  return pointer.is_on_gpu() ? gpus_.of(pointer).scratch.take(bytes) : nullptr;
}

void Memory::free_scratch(void* scratch) noexcept {
  for (Gpu& gpu : gpus_) {
    if (gpu.scratch.give_back(scratch)) return;
  }
}

void Memory::copy(void* to, const void* from, std::size_t bytes, void* token) noexcept {
  const Pointer source = Pointer::at(from);
  const Pointer target = Pointer::at(to);
  if (!source.is_on_gpu() && !target.is_on_gpu()) {
    std::memcpy(to, from, bytes);
    return ended_.push_back({token, ""});
  }
  try {
    Gpu& gpu = gpus_.of(source.is_on_gpu() ? source : target);
    WorkQueue& queue = !target.is_on_gpu() ? gpu.to_host : (source.is_on_gpu() ? gpu.within : gpu.from_host);
    const Current current(gpu.context);
    CUstream stream = queue.prepare();
    CUresult result = driver().cuMemcpyAsync(device_pointer(to), device_pointer(from), bytes, stream);
    if (result == CUDA_ERROR_INVALID_VALUE && source.is_on_gpu() != target.is_on_gpu() &&
        is_one_allocation(source.is_on_gpu() ? from : to, bytes)) {
      result = copy_in_halves(device_pointer(to), device_pointer(from), bytes, stream);
    }
    if (result == CUDA_ERROR_INVALID_VALUE) {
      return ended_.push_back({token, "cuMemcpyAsync gave " + describe(result) +
                                          "; check that the count and the datatype stay within the allocation"});
    }
    check(result, "cuMemcpyAsync");
    queue.track(token);
  } catch (const std::exception& error) {
    ended_.push_back({token, error.what()});
  }
}

bool Memory::move(bool packs, const void* packed, const void* first, const fairlead_layout& layout, std::size_t offset,
                  std::size_t bytes, void* token) {
  const Pointer home = Pointer::at(first);
  if (!home.is_on_gpu()) return false;
  Gpu& gpu = gpus_.of(home);
  const Current current(gpu.context);
  MoveArguments move{};
  move.packed = reachable(packed, bytes, home, gpu);
  move.first = device_pointer(first);
  move.offset = offset;
  move.bytes = bytes;
  move.packs = packs ? 1 : 0;
  return move.packed != 0 && gpu.kernels.move(move, layout, gpu.within, token);
}

bool Memory::reduce(fairlead_operator op, fairlead_scalar scalar, const void* left, const void* right, void* out,
                    std::size_t count, void* token) {
  Pointer home = Pointer::at(out);
  if (!home.is_on_gpu()) home = Pointer::at(left);
  if (!home.is_on_gpu()) home = Pointer::at(right);
  if (!home.is_on_gpu() || !has_body(scalar)) return false;
  Gpu& gpu = gpus_.of(home);
  const Current current(gpu.context);
  const std::size_t size = size_of(static_cast<Scalar>(scalar));
  ReduceArguments reduce{};
  reduce.bytes = count * size;
  reduce.left = reachable(left, reduce.bytes, home, gpu);
  reduce.right = reachable(right, reduce.bytes, home, gpu);
  reduce.out = reachable(out, reduce.bytes, home, gpu);
  reduce.op = op;
  reduce.scalar = scalar;
  return reduce.left != 0 && reduce.right != 0 && reduce.out != 0 &&
         gpu.kernels.reduce(reduce, size, gpu.within, token);
}

int Memory::export_dma_buf(const void* data, std::size_t bytes) {
  const Pointer pointer = Pointer::at(data);
  if (!pointer.is_on_gpu() || pointer.managed != 0) return -1;
  if (attribute_of(pointer.ordinal, CU_DEVICE_ATTRIBUTE_DMA_BUF_SUPPORTED) == 0) return -1;
  const Current current(gpus_.of(pointer).context);
  const CUdeviceptr mask = sysconf(_SC_PAGESIZE) - 1;
  const CUdeviceptr begin = device_pointer(data) & ~mask;
  const CUdeviceptr end = (device_pointer(data) + bytes + mask) & ~mask;
  int descriptor = -1;
  const CUresult result =
      driver().cuMemGetHandleForAddressRange(&descriptor, begin, end - begin, CU_MEM_RANGE_HANDLE_TYPE_DMA_BUF_FD, 0);
  return result == CUDA_SUCCESS ? descriptor : -1;
}

// Only over NVLink does a separate GPU share the CPU's page tables and atomic operations.
void Memory::locate(const void* address, fairlead_gpu_info& info) {
  const int ordinal = Pointer::at(address).ordinal;
  sysfs_device_of(ordinal).copy(info.sysfs_device, sizeof info.sysfs_device - 1);
  const auto has = [ordinal](CUdevice_attribute attribute) { return attribute_of(ordinal, attribute) != 0; };
  info.is_on_cpu_link = has(CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS_USES_HOST_PAGE_TABLES) &&
                        has(CU_DEVICE_ATTRIBUTE_HOST_NATIVE_ATOMIC_SUPPORTED) && !has(CU_DEVICE_ATTRIBUTE_INTEGRATED);
}

// Managed memory moves, and a pool or cuMemMap may put other pages behind an address.
std::uint64_t Memory::find_allocation(const void* address, const void** base, std::size_t* bytes) noexcept {
  const Pointer pointer = Pointer::at(address);
  if (!pointer.is_on_gpu() || pointer.managed != 0 || pointer.context == nullptr) return 0;
  CUdeviceptr start = 0;
  std::array names{CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, CU_POINTER_ATTRIBUTE_RANGE_SIZE,
                   CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE};
  unsigned is_plain = 0;
  std::array<void*, names.size()> values{&start, bytes, &is_plain};
  const CUresult result =
      driver().cuPointerGetAttributes(names.size(), names.data(), values.data(), device_pointer(address));
  *base = pointer_to(start);
  return result == CUDA_SUCCESS && is_plain != 0 ? pointer.buffer_id : 0;
}

int Memory::poll(fairlead_copy_done done, void* context) noexcept {
  int reported = static_cast<int>(ended_.size());
  for (const auto& [token, error] : std::exchange(ended_, {}))
    done(context, token, error.empty() ? nullptr : error.c_str());
  for (Gpu& gpu : gpus_) {
    for (WorkQueue* queue : {&gpu.to_host, &gpu.from_host, &gpu.within}) reported += queue->poll(done, context);
  }
  return reported;
}

}  // namespace fairlead::cuda
