#include "cuda/peer/inventory.h"

#include <algorithm>
#include <cstring>

#include "base/error.h"
#include "topology/catalogue.h"

namespace fairlead::cuda {

Nvml& Inventory::nvml() {
  if (!nvml_) nvml_.emplace();
  return *nvml_;
}

const Uuid& Inventory::uuid_of(int ordinal) {
  if (const auto known = uuids_.find(ordinal); known != uuids_.end()) return known->second;
  CUuuid uuid{};
  check(driver().cuDeviceGetUuid(&uuid, ordinal), "cuDeviceGetUuid");
  Uuid& kept = uuids_[ordinal];
  std::memcpy(kept.data(), uuid.bytes, kept.size());
  return kept;
}

std::optional<int> Inventory::ordinal_of(const Uuid& gpu) {
  int count = 0;
  check(driver().cuDeviceGetCount(&count), "cuDeviceGetCount");
  for (int ordinal = 0; ordinal < count; ++ordinal) {
    if (uuid_of(ordinal) == gpu) return ordinal;
  }
  return std::nullopt;
}

// Memory from a pool or from cuMemCreate belongs to no context.
Context Inventory::context_on(int ordinal) {
  if (CUcontext current = current_context_on(ordinal)) return Context(current);
  std::optional<PrimaryContext>& primary = primaries_[ordinal];
  if (!primary || !primary->context().is_alive()) primary.emplace(ordinal);
  return primary->context();
}

Place Inventory::place_of(const void* address) {
  const Pointer pointer = Pointer::at(address);
  if (!pointer.is_on_gpu()) throw Error("the buffer is not in GPU memory");
  return {pointer, pointer.context != nullptr ? Context(pointer.context) : context_on(pointer.ordinal),
          uuid_of(pointer.ordinal)};
}

const Pair& Inventory::pair(const Place& mine, const Uuid& theirs) {
  const int ordinal = mine.pointer.ordinal;
  if (const auto known = pairs_.find({ordinal, theirs}); known != pairs_.end()) return known->second;
  Pair pair;
  const std::optional<int> other = ordinal_of(theirs);
  pair.is_one_gpu = mine.gpu == theirs;
  pair.is_visible = other.has_value();
  if (other && !pair.is_one_gpu) {
    int can = 0;
    if (driver().cuDeviceCanAccessPeer(&can, ordinal, *other) == CUDA_SUCCESS) pair.has_peer_access = can != 0;
    // For want of NVML: only NVLink carries atomic operations between GPUs.
    constexpr auto kAtomics = CU_DEVICE_P2P_ATTRIBUTE_NATIVE_ATOMIC_SUPPORTED;
    if (driver().cuDeviceGetP2PAttribute(&can, kAtomics, ordinal, *other) == CUDA_SUCCESS) pair.has_nvlink = can != 0;
  }
  if (!pair.is_one_gpu) {
    if (const std::optional<bool> told = nvml().has_nvlink(mine.gpu, theirs)) pair.has_nvlink = told;
    pair.shares_pcie_switch = nvml().shares_pcie_switch(mine.gpu, theirs);
  }
  return pairs_[{ordinal, theirs}] = pair;
}

const Domain& Inventory::domain_of(const Place& place) {
  const int ordinal = place.pointer.ordinal;
  if (const auto known = domains_.find(ordinal); known != domains_.end()) return known->second;
  int has_handles = 0;
  driver().cuDeviceGetAttribute(&has_handles, CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_FABRIC_SUPPORTED, ordinal);
  return domains_[ordinal] = has_handles != 0 ? nvml().domain_of(place.gpu) : Domain{};
}

// NVLink 1 came with compute capability 6, and each later one with the next.
std::optional<topology::LinkType> Inventory::nvlink_of(const Place& place) {
  constexpr int kNewest = 5;
  const unsigned width = nvml().widest_nvlink(place.gpu);
  const int generation = attribute_of(place.pointer.ordinal, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) - 5;
  if (width == 0 || generation < 1) return std::nullopt;
  return topology::catalogue_link(topology::link_kind::kNvlink, concat(std::min(generation, kNewest)), width);
}

}  // namespace fairlead::cuda
