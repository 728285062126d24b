#include "cuda/peer/gpus.h"

#include <dlfcn.h>

#include <algorithm>
#include <cstring>
#include <string>

#include "base/error.h"
#include "topology/catalogue.h"

namespace fairlead::cuda {

/// The little of NVML's binary interface that is used, as toolkits often lack its header.
class Gpus::Nvml {
 public:
  /// It is never unloaded, as the program may be using it too.
  Nvml() : library_(dlopen("libnvidia-ml.so.1", RTLD_LAZY | RTLD_LOCAL)), works_(call("nvmlInit_v2")) {}
  Nvml(const Nvml&) = delete;
  Nvml& operator=(const Nvml&) = delete;
  ~Nvml() {
    if (works_) call("nvmlShutdown");
  }

  void describe(const Uuid& mine, const Uuid& theirs, Pair& pair) const {
    constexpr int kByNvlink = 2;
    constexpr int kWorks = 0;
    constexpr int kThroughSwitchesOnly = 20;
    void* a = handle_of(mine);
    void* b = handle_of(theirs);
    if (a == nullptr || b == nullptr) return;
    int answer = 0;
    if (call("nvmlDeviceGetP2PStatus", a, b, kByNvlink, &answer)) pair.has_nvlink = answer == kWorks;
    if (call("nvmlDeviceGetTopologyCommonAncestor", a, b, &answer)) {
      pair.shares_pcie_switch = answer <= kThroughSwitchesOnly;
    }
  }

  Domain domain_of(const Uuid& gpu) const {
    constexpr unsigned char kCompleted = 3;
    struct FabricInfo {
      unsigned version = 2U << 24 | sizeof(FabricInfo);
      Uuid cluster{};
      int status = 0;
      unsigned clique = 0;
      unsigned char state = 0;
      unsigned health = 0;
    } info;
    void* handle = handle_of(gpu);
    const bool has_answered = handle != nullptr && call("nvmlDeviceGetGpuFabricInfoV", handle, &info);
    return has_answered && info.state == kCompleted && info.status == 0 ? Domain{info.cluster, info.clique} : Domain{};
  }

  unsigned widest_nvlink(const Uuid& gpu) const {
    constexpr unsigned kMostLinks = 64, kUp = 1, kToGpu = 0, kToSwitch = 2;
    struct PciInfo {
      char short_bus_id[16];
      unsigned numbers[5];
      char bus_id[32];
    };
    void* handle = handle_of(gpu);
    std::map<std::string, unsigned> widths;  // By the far end's address; the switches have none.
    unsigned widest = 0;
    for (unsigned link = 0; handle != nullptr && link < kMostLinks; ++link) {
      unsigned state = 0, far_end = kToGpu;
      PciInfo pci{};
      if (!call("nvmlDeviceGetNvLinkState", handle, link, &state) || state != kUp) continue;
      call("nvmlDeviceGetNvLinkRemoteDeviceType", handle, link, &far_end);
      if (far_end == kToGpu) call("nvmlDeviceGetNvLinkRemotePciInfo_v2", handle, link, &pci);
      if (far_end == kToGpu || far_end == kToSwitch) widest = std::max(widest, ++widths[pci.bus_id]);
    }
    return widest;
  }

 private:
  template <typename... Arguments>
  bool call(const char* name, Arguments... arguments) const {
    void* function = library_ == nullptr ? nullptr : dlsym(library_, name);
    return function != nullptr && reinterpret_cast<int (*)(Arguments...)>(function)(arguments...) == 0;
  }

  void* handle_of(const Uuid& gpu) const {
    std::string name = "GPU";
    for (std::size_t index = 0; index < gpu.size(); ++index) {
      if (index == 0 || index == 4 || index == 6 || index == 8 || index == 10) name += '-';
      name += "0123456789abcdef"[gpu[index] >> 4];
      name += "0123456789abcdef"[gpu[index] & 15];
    }
    void* handle = nullptr;
    return works_ && call("nvmlDeviceGetHandleByUUID", name.c_str(), &handle) ? handle : nullptr;
  }

  void* library_;
  bool works_;
};

Gpus::Gpus() = default;
Gpus::~Gpus() = default;

Gpus::Nvml& Gpus::nvml() {
  if (!nvml_) nvml_ = std::make_unique<Nvml>();
  return *nvml_;
}

const Uuid& Gpus::uuid_of(int ordinal) {
  if (const auto known = uuids_.find(ordinal); known != uuids_.end()) return known->second;
  CUuuid uuid{};
  check(driver().cuDeviceGetUuid(&uuid, ordinal), "cuDeviceGetUuid");
  Uuid& kept = uuids_[ordinal];
  std::memcpy(kept.data(), uuid.bytes, kept.size());
  return kept;
}

std::optional<int> Gpus::ordinal_of(const Uuid& gpu) {
  int count = 0;
  check(driver().cuDeviceGetCount(&count), "cuDeviceGetCount");
  for (int ordinal = 0; ordinal < count; ++ordinal) {
    if (uuid_of(ordinal) == gpu) return ordinal;
  }
  return std::nullopt;
}

// Memory from a pool or from cuMemCreate belongs to no context.
Context Gpus::context_on(int ordinal) {
  CUcontext current = nullptr;
  CUdevice device = 0;
  if (driver().cuCtxGetDevice(&device) == CUDA_SUCCESS && device == ordinal &&
      driver().cuCtxGetCurrent(&current) == CUDA_SUCCESS) {
    return Context(current);
  }
  std::optional<PrimaryContext>& primary = primaries_[ordinal];
  if (!primary || !primary->context().is_alive()) primary.emplace(ordinal);
  return primary->context();
}

Place Gpus::place_of(const void* address) {
  const Pointer pointer = Pointer::at(address);
  if (!pointer.is_on_gpu()) throw Error("the buffer is not in GPU memory");
  return {pointer, pointer.context != nullptr ? Context(pointer.context) : context_on(pointer.ordinal),
          uuid_of(pointer.ordinal)};
}

const Pair& Gpus::pair(const Place& mine, const Uuid& theirs) {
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
  if (!pair.is_one_gpu) nvml().describe(mine.gpu, theirs, pair);
  return pairs_[{ordinal, theirs}] = pair;
}

const Domain& Gpus::domain_of(const Place& place) {
  const int ordinal = place.pointer.ordinal;
  if (const auto known = domains_.find(ordinal); known != domains_.end()) return known->second;
  int has_handles = 0;
  driver().cuDeviceGetAttribute(&has_handles, CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_FABRIC_SUPPORTED, ordinal);
  return domains_[ordinal] = has_handles != 0 ? nvml().domain_of(place.gpu) : Domain{};
}

// NVLink 1 came with compute capability 6, and each later one with the next.
std::optional<topology::LinkType> Gpus::nvlink_of(const Place& place) {
  constexpr int kNewest = 5;
  const unsigned width = nvml().widest_nvlink(place.gpu);
  const int generation = attribute_of(place.pointer.ordinal, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) - 5;
  if (width == 0 || generation < 1) return std::nullopt;
  return topology::catalogue_link(topology::link_kind::kNvlink, concat(std::min(generation, kNewest)), width);
}

}  // namespace fairlead::cuda
