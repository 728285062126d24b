#include "cuda/peer/exports.h"

#include <algorithm>
#include <bit>
#include <optional>

#include "base/nonce.h"

namespace fairlead::cuda {
namespace {

using Handle = decltype(Allocation::handle);

bool is_freed(const Allocation& allocation) {
  return Pointer::at(pointer_to(allocation.base)).buffer_id != allocation.buffer_id;
}

std::optional<Handle> ipc_handle(CUdeviceptr base) {
  CUipcMemHandle handle{};
  if (driver().cuIpcGetMemHandle(&handle, base) != CUDA_SUCCESS) return std::nullopt;
  return std::bit_cast<Handle>(handle);
}

std::optional<Handle> fabric_handle(CUdeviceptr base) {
  CUmemGenericAllocationHandle memory = 0;
  if (driver().cuMemRetainAllocationHandle(&memory, pointer_to(base)) != CUDA_SUCCESS) return std::nullopt;
  CUmemFabricHandle handle{};
  const CUresult result = driver().cuMemExportToShareableHandle(&handle, memory, CU_MEM_HANDLE_TYPE_FABRIC, 0);
  driver().cuMemRelease(memory);
  return result == CUDA_SUCCESS ? std::optional(std::bit_cast<Handle>(handle)) : std::nullopt;
}

}  // namespace

std::uint64_t this_process() {
  static const std::uint64_t nonce = random_nonce();
  return nonce;
}

Allocation Exports::describe(const Place& place, const void* address) const {
  const Current current(place.context);
  CUdeviceptr base = 0;
  std::size_t bytes = 0;
  check(driver().cuMemGetAddressRange(&base, &bytes, device_pointer(address)), "cuMemGetAddressRange");
  Allocation allocation{.process = this_process(), .buffer_id = place.pointer.buffer_id, .base = base, .bytes = bytes};
  if (const auto handle = takes_ipc_ ? ipc_handle(base) : std::nullopt) {
    allocation.handle = *handle;
    allocation.handle_type = HandleType::kIpc;
  } else if (const auto other = fabric_handle(base)) {
    allocation.handle = *other;
    allocation.handle_type = HandleType::kFabric;
  }
  return allocation;
}

const Allocation& Exports::find(const Place& place, const void* address) {
  const auto found = std::ranges::find_if(allocations_, [&](const Allocation& one) {
    return one.buffer_id == place.pointer.buffer_id && one.holds(device_pointer(address), 1);
  });
  if (found == allocations_.end()) {
    // A new allocation often follows a free, and is slow to share anyway.
    allocations_.remove_if(is_freed);
    allocations_.push_front(describe(place, address));
    if (allocations_.size() > kMost) allocations_.pop_back();
    return allocations_.front();
  }
  found->was_sent_before = true;
  allocations_.splice(allocations_.begin(), allocations_, found);
  if (allocations_.size() > 1) {
    const auto suspect = std::next(allocations_.begin(), static_cast<long>(1 + turn_++ % (allocations_.size() - 1)));
    if (is_freed(*suspect)) allocations_.erase(suspect);
  }
  return *found;
}

IdSet Exports::live() const {
  IdSet ids;
  for (const Allocation& allocation : allocations_) ids.add(allocation.buffer_id);
  return ids;
}

}  // namespace fairlead::cuda
