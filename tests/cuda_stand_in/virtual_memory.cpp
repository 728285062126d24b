// cuMemCreate and its kin, with POSIX and fabric handles.
#include <algorithm>
#include <cstring>

#include "regions.h"

using namespace stand_in;
using Kind = Region::Kind;

namespace {

constexpr std::size_t kGranularity = 2 << 20;
constexpr unsigned kHandleTypes = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR | CU_MEM_HANDLE_TYPE_FABRIC;

using Allocations = Handles<CUmemGenericAllocationHandle, Storage>;

std::shared_ptr<Storage> storage_of(CUmemGenericAllocationHandle handle) {
  return Allocations::get(handle, CUDA_ERROR_INVALID_VALUE);
}

/// Beyond the first, by cuMemRetainAllocationHandle.
std::map<CUmemGenericAllocationHandle, int>& retained() {
  static auto& counts = *new std::map<CUmemGenericAllocationHandle, int>;
  return counts;
}

void require_fabric() {
  require(machine().cluster != 0, CUDA_ERROR_NOT_SUPPORTED);
  require(machine().has_imex, CUDA_ERROR_NOT_PERMITTED);
}

int gpu_at(const CUmemLocation& location) {
  require(location.type == CU_MEM_LOCATION_TYPE_DEVICE, CUDA_ERROR_NOT_SUPPORTED);
  return gpu_of(location.id);
}

/// The mappings that fill the range exactly.
std::vector<Region*> mappings_in(CUdeviceptr base, std::size_t bytes) {
  std::vector<Region*> found;
  CUdeviceptr next = base;
  while (next < base + bytes) next += found.emplace_back(&region_from(next, {Kind::mapped}))->bytes;
  require(bytes != 0 && next == base + bytes);
  return found;
}

bool is_unmapped(CUdeviceptr base, std::size_t bytes) {
  const auto next = regions().lower_bound(base);
  return region_at(base) == nullptr && (next == regions().end() || next->first >= base + bytes);
}

std::shared_ptr<Storage> import_from_fabric(const void* handle) {
  require_fabric();
  require(handle != nullptr);
  Ticket ticket;
  std::memcpy(&ticket, handle, sizeof ticket);
  auto storage = Storage::open(ticket);
  require(storage->label().is_virtual);
  require(storage->label().cluster == machine().cluster && storage->label().clique == machine().clique,
          CUDA_ERROR_INVALID_HANDLE);
  return storage;
}

}  // namespace

CUresult cuMemGetAllocationGranularity(size_t* bytes, const CUmemAllocationProp* properties,
                                       CUmemAllocationGranularity_flags /*option*/) {
  return call(__func__, [&] {
    require(properties != nullptr);
    gpu_at(properties->location);
    give(bytes, kGranularity);
  });
}

CUresult cuMemAddressReserve(CUdeviceptr* address, size_t bytes, size_t alignment, CUdeviceptr /*wish*/,
                             unsigned long long flags) {
  return call(__func__, [&] {
    require(address != nullptr && bytes != 0 && bytes % kGranularity == 0 && flags == 0);
    require((alignment & (alignment - 1)) == 0);
    *address = reserve_addresses(bytes, std::max(alignment, kGranularity));
  });
}

CUresult cuMemAddressFree(CUdeviceptr address, size_t bytes) {
  return call(__func__, [&] {
    require(reservations().contains(address) && reservations().at(address) == bytes && is_unmapped(address, bytes));
    release_addresses(address);
  });
}

CUresult cuMemCreate(CUmemGenericAllocationHandle* handle, size_t bytes, const CUmemAllocationProp* properties,
                     unsigned long long flags) {
  return call(__func__, [&] {
    require(handle != nullptr && properties != nullptr && bytes != 0 && bytes % kGranularity == 0 && flags == 0);
    require(properties->type == CU_MEM_ALLOCATION_TYPE_PINNED);
    const unsigned types = properties->requestedHandleTypes;
    require((types & ~kHandleTypes) == 0, CUDA_ERROR_NOT_SUPPORTED);
    if ((types & CU_MEM_HANDLE_TYPE_FABRIC) != 0) require_fabric();
    *handle = Allocations::add(Storage::create(gpu_at(properties->location), bytes, true, types));
  });
}

CUresult cuMemRelease(CUmemGenericAllocationHandle handle) {
  return call(__func__, [&] {
    storage_of(handle);
    if (retained()[handle]-- > 0) return;
    retained().erase(handle);
    Allocations::remove(handle);
  });
}

CUresult cuMemRetainAllocationHandle(CUmemGenericAllocationHandle* handle, void* address) {
  return call(__func__, [&] {
    const Region* region = region_at(address_of(address));
    require(region != nullptr && region->kind == Kind::mapped);
    give(handle, region->handle);
    if (!Allocations::all().emplace(region->handle, region->storage).second) ++retained()[region->handle];
  });
}

CUresult cuMemGetAllocationPropertiesFromHandle(CUmemAllocationProp* properties, CUmemGenericAllocationHandle handle) {
  return call(__func__, [&] {
    const Label label = storage_of(handle)->label();
    give(properties, CUmemAllocationProp{});
    properties->type = CU_MEM_ALLOCATION_TYPE_PINNED;
    properties->requestedHandleTypes = static_cast<CUmemAllocationHandleType>(label.handle_types);
    properties->location = {CU_MEM_LOCATION_TYPE_DEVICE, device_of(label.gpu)};
  });
}

CUresult cuMemMap(CUdeviceptr address, size_t bytes, size_t offset, CUmemGenericAllocationHandle handle,
                  unsigned long long flags) {
  return call(__func__, [&] {
    const auto storage = storage_of(handle);
    require(offset == 0 && bytes == storage->label().bytes, CUDA_ERROR_NOT_SUPPORTED);
    const auto after = reservations().upper_bound(address);
    require(flags == 0 && address % kGranularity == 0 && after != reservations().begin());
    require(address + bytes <= std::prev(after)->first + std::prev(after)->second && is_unmapped(address, bytes));
    add_region({.kind = Kind::mapped,
                .base = address,
                .bytes = bytes,
                .gpu = storage->label().gpu,
                .storage = storage,
                .handle = handle});
  });
}

CUresult cuMemUnmap(CUdeviceptr address, size_t bytes) {
  return call(__func__, [&] {
    for (const Region* region : mappings_in(address, bytes)) remove_region(region->base);
  });
}

CUresult cuMemSetAccess(CUdeviceptr address, size_t bytes, const CUmemAccessDesc* rights, size_t count) {
  return call(__func__, [&] {
    require(rights != nullptr && count != 0);
    for (Region* region : mappings_in(address, bytes)) {
      for (const CUmemAccessDesc* right = rights; right != rights + count; ++right) {
        const int gpu = gpu_at(right->location);
        require(
            !region->storage->is_on_this_host() || gpu == region->gpu || machine().has_peer_access(gpu, region->gpu),
            CUDA_ERROR_INVALID_DEVICE);
        region->access[gpu] = right->flags;
        if (right->flags == CU_MEM_ACCESS_FLAGS_PROT_NONE) region->access.erase(gpu);
      }
    }
  });
}

CUresult cuMemGetAccess(unsigned long long* flags, const CUmemLocation* location, CUdeviceptr address) {
  return call(__func__, [&] {
    const Region* region = region_at(address);
    require(location != nullptr && region != nullptr && region->kind == Kind::mapped);
    const auto found = region->access.find(gpu_at(*location));
    give(flags, found != region->access.end() ? found->second : CU_MEM_ACCESS_FLAGS_PROT_NONE);
  });
}

CUresult cuMemExportToShareableHandle(void* shared, CUmemGenericAllocationHandle handle, CUmemAllocationHandleType type,
                                      unsigned long long flags) {
  return call(__func__, [&] {
    const auto storage = storage_of(handle);
    require(shared != nullptr && flags == 0 && !storage->is_imported() && (storage->label().handle_types & type) != 0);
    if (type == CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR)
      return give(static_cast<int*>(shared), storage->export_file());
    const Ticket ticket = storage->ticket();
    std::memset(shared, 0, sizeof(CUmemFabricHandle));
    std::memcpy(shared, &ticket, sizeof ticket);
  });
}

CUresult cuMemImportFromShareableHandle(CUmemGenericAllocationHandle* handle, void* shared,
                                        CUmemAllocationHandleType type) {
  return call(__func__, [&] {
    require(handle != nullptr);
    if (type == CU_MEM_HANDLE_TYPE_FABRIC) return give(handle, Allocations::add(import_from_fabric(shared)));
    require(type == CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR, CUDA_ERROR_NOT_SUPPORTED);
    const auto storage = Storage::open(static_cast<int>(address_of(shared)));
    require(storage->is_on_this_host() && device_of(storage->label().gpu) >= 0, CUDA_ERROR_INVALID_DEVICE);
    *handle = Allocations::add(storage);
  });
}
