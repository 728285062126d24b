#include <unistd.h>

#include "regions.h"

using namespace stand_in;
using Kind = Region::Kind;

namespace {

template <typename Value>
void put(void* result, Value value) {
  give(static_cast<Value*>(result), value);
}

/// For a mapping, the range is the reservation that it lies in.
std::pair<CUdeviceptr, std::size_t> range_of(const Region& region) {
  if (region.kind != Kind::mapped) return {region.base, region.bytes};
  return *std::prev(reservations().upper_bound(region.base));
}

/// Unknown memory gets the defaults that cuPointerGetAttributes gives.
void describe(void* result, CUpointer_attribute attribute, CUdeviceptr address) {
  const Region* found = region_at(address);
  const bool is_known = found != nullptr;
  static const Region& nothing = *new Region{.kind = Kind::registered};
  const Region& region = is_known ? *found : nothing;
  const bool is_managed = region.kind == Kind::managed;
  const unsigned type = region.is_on_device() || is_managed ? CU_MEMORYTYPE_DEVICE : CU_MEMORYTYPE_HOST;
  switch (attribute) {
    case CU_POINTER_ATTRIBUTE_CONTEXT:
      return put(result, region.context ? region.context->handle : nullptr);
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
      return put(result, is_known ? type : 0);
    case CU_POINTER_ATTRIBUTE_DEVICE_POINTER:
      return put(result, is_known ? address : 0);
    case CU_POINTER_ATTRIBUTE_HOST_POINTER:
      return put(result, is_known && !region.is_on_device() ? address : 0);
    case CU_POINTER_ATTRIBUTE_SYNC_MEMOPS:
      return put<unsigned>(result, region.syncs_copies);
    case CU_POINTER_ATTRIBUTE_BUFFER_ID:
    case CU_POINTER_ATTRIBUTE_MEMORY_BLOCK_ID:
      return put(result, region.id);
    case CU_POINTER_ATTRIBUTE_IS_MANAGED:
      return put<unsigned>(result, is_managed);
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL:
      return put(result, is_known ? device_of(region.gpu) : CU_DEVICE_INVALID);
    case CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE:
      return put<unsigned>(result, region.kind == Kind::plain);
    case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR:
      return put(result, range_of(region).first);
    case CU_POINTER_ATTRIBUTE_RANGE_SIZE:
      return put(result, range_of(region).second);
    case CU_POINTER_ATTRIBUTE_MAPPING_BASE_ADDR:
      return put(result, region.base);
    case CU_POINTER_ATTRIBUTE_MAPPING_SIZE:
      return put(result, region.bytes);
    case CU_POINTER_ATTRIBUTE_MAPPED:
      return put<unsigned>(result, is_known);
    case CU_POINTER_ATTRIBUTE_IS_GPU_DIRECT_RDMA_CAPABLE:
      return put(result, 0U);
    case CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE:
      return put(result, region.pool);
    case CU_POINTER_ATTRIBUTE_ALLOWED_HANDLE_TYPES:
      return put<std::uint64_t>(result, region.is_on_device() ? region.storage->label().handle_types : 0);
    case CU_POINTER_ATTRIBUTE_ACCESS_FLAGS:
      return put<unsigned>(result, is_known && region.is_usable_by(*current_context())
                                       ? CU_POINTER_ATTRIBUTE_ACCESS_FLAG_READWRITE
                                       : CU_POINTER_ATTRIBUTE_ACCESS_FLAG_NONE);
    default:
      require(false);
  }
}

}  // namespace

CUresult cuPointerGetAttribute(void* result, CUpointer_attribute attribute, CUdeviceptr address) {
  return call(__func__, [&] {
    const Region* region = region_at(address);
    require(region != nullptr && (attribute != CU_POINTER_ATTRIBUTE_HOST_POINTER || !region->is_on_device()));
    describe(result, attribute, address);
  });
}

CUresult cuPointerGetAttributes(unsigned count, CUpointer_attribute* attributes, void** results, CUdeviceptr address) {
  return call(__func__, [&] {
    require(count != 0 && attributes != nullptr && results != nullptr);
    for (unsigned index = 0; index < count; ++index) describe(results[index], attributes[index], address);
  });
}

CUresult cuPointerSetAttribute(const void* value, CUpointer_attribute attribute, CUdeviceptr address) {
  return call(__func__, [&] {
    Region* region = region_at(address);
    require(value != nullptr && region != nullptr && attribute == CU_POINTER_ATTRIBUTE_SYNC_MEMOPS);
    require(region->kind != Kind::mapped, CUDA_ERROR_NOT_SUPPORTED);
    region->syncs_copies = *static_cast<const unsigned*>(value) != 0;
  });
}

CUresult cuMemGetAddressRange(CUdeviceptr* base, size_t* bytes, CUdeviceptr address) {
  return call(__func__, [&] {
    current_context();
    const Region* region = region_at(address);
    require(region != nullptr, CUDA_ERROR_NOT_FOUND);
    if (base != nullptr) *base = region->base;
    if (bytes != nullptr) *bytes = region->bytes;
  });
}

// It is no real dma-buf, so the kernel refuses it: the range is read from the descriptor's position on.
CUresult cuMemGetHandleForAddressRange(void* handle, CUdeviceptr address, size_t bytes, CUmemRangeHandleType type,
                                       unsigned long long flags) {
  return call(__func__, [&] {
    current_context();
    require(machine().has_dma_buf, CUDA_ERROR_NOT_SUPPORTED);
    const auto page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
    require(handle != nullptr && type == CU_MEM_RANGE_HANDLE_TYPE_DMA_BUF_FD && flags == 0);
    require(bytes != 0 && address % page == 0 && bytes % page == 0);
    const Region* region = region_at(address);
    require(region != nullptr && (region->kind == Kind::plain || region->kind == Kind::mapped));
    require(address - region->base + bytes <= round_up(region->bytes, page));
    const int descriptor = region->storage->export_file();
    lseek(descriptor, static_cast<off_t>(kPage + address - region->base), SEEK_CUR);
    put(handle, descriptor);
  });
}
