#include "cuda/peer/nvml.h"

#include <dlfcn.h>

#include <algorithm>
#include <map>
#include <string>

namespace fairlead::cuda {

template <typename... Arguments>
bool Nvml::call(const char* name, Arguments... arguments) const {
  void* function = library_ == nullptr ? nullptr : dlsym(library_, name);
  return function != nullptr && reinterpret_cast<int (*)(Arguments...)>(function)(arguments...) == 0;
}

Nvml::Nvml() : library_(dlopen("libnvidia-ml.so.1", RTLD_LAZY | RTLD_LOCAL)), works_(call("nvmlInit_v2")) {}

Nvml::~Nvml() {
  if (works_) call("nvmlShutdown");
}

void* Nvml::handle_of(const Uuid& gpu) const {
  std::string name = "GPU";
  for (std::size_t index = 0; index < gpu.size(); ++index) {
    if (index == 0 || index == 4 || index == 6 || index == 8 || index == 10) name += '-';
    name += "0123456789abcdef"[gpu[index] >> 4];
    name += "0123456789abcdef"[gpu[index] & 15];
  }
  void* handle = nullptr;
  return works_ && call("nvmlDeviceGetHandleByUUID", name.c_str(), &handle) ? handle : nullptr;
}

std::optional<bool> Nvml::has_nvlink(const Uuid& one, const Uuid& other) const {
  constexpr int kByNvlink = 2, kWorks = 0;
  void* a = handle_of(one);
  void* b = handle_of(other);
  int status = 0;
  if (a == nullptr || b == nullptr || !call("nvmlDeviceGetP2PStatus", a, b, kByNvlink, &status)) return std::nullopt;
  return status == kWorks;
}

std::optional<bool> Nvml::shares_pcie_switch(const Uuid& one, const Uuid& other) const {
  constexpr int kThroughSwitchesOnly = 20;
  void* a = handle_of(one);
  void* b = handle_of(other);
  int level = 0;
  if (a == nullptr || b == nullptr || !call("nvmlDeviceGetTopologyCommonAncestor", a, b, &level)) return std::nullopt;
  return level <= kThroughSwitchesOnly;
}

Domain Nvml::domain_of(const Uuid& gpu) const {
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

unsigned Nvml::widest_nvlink(const Uuid& gpu) const {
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

}  // namespace fairlead::cuda
