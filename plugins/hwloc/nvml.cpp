#include "nvml.h"

#include <dlfcn.h>

#include <cstdio>

namespace fairlead::hwloc {
namespace {

// The little of NVML's binary interface that is used, so that building needs no toolkit.
using Handle = void*;
struct PciInfo {
  char short_bus_id[16];
  unsigned domain, bus, device, device_id, subsystem_id;
  char bus_id[32];
};
constexpr int kSuccess = 0;
constexpr unsigned kLinkUp = 1;
constexpr unsigned kPeerIsCpu = 1;
constexpr unsigned kPeerIsSwitch = 2;
constexpr unsigned kMostLinks = 64;

class Nvml {
 public:
  /// It is never unloaded, as the program may be using it too.
  Nvml() : library_(dlopen("libnvidia-ml.so.1", RTLD_NOW | RTLD_LOCAL)), works_(call("nvmlInit_v2")) {}
  Nvml(const Nvml&) = delete;
  Nvml& operator=(const Nvml&) = delete;
  ~Nvml() {
    if (works_) call("nvmlShutdown");
  }

  bool works() const { return works_; }

  /// False too if the driver is too old to have the function.
  template <typename... Arguments>
  bool call(const char* name, Arguments... arguments) const {
    void* function = library_ == nullptr ? nullptr : dlsym(library_, name);
    return function != nullptr && reinterpret_cast<int (*)(Arguments...)>(function)(arguments...) == kSuccess;
  }

 private:
  void* library_;
  bool works_;
};

NvmlLink far_end(const Nvml& nvml, Handle gpu, unsigned index) {
  NvmlLink link;
  PciInfo pci{};
  if (nvml.call("nvmlDeviceGetNvLinkRemotePciInfo_v2", gpu, index, &pci) && pci.bus != 0xFF) {
    char text[32];
    std::snprintf(text, sizeof text, "%04x:%02x:%02x.0", pci.domain, pci.bus, pci.device);
    link.peer_bus_id = text;
  }
  unsigned type = 0;
  nvml.call("nvmlDeviceGetNvLinkRemoteDeviceType", gpu, index, &type);
  if (type == kPeerIsCpu) link.peer = NvmlLink::Peer::cpu;
  if (type == kPeerIsSwitch) link.peer = NvmlLink::Peer::nvswitch;
  return link;
}

}  // namespace

std::map<std::string, std::vector<NvmlLink>> ask_nvml(const std::vector<std::string>& bus_ids) {
  std::map<std::string, std::vector<NvmlLink>> found;
  const Nvml nvml;
  for (const std::string& bus_id : bus_ids) {
    Handle gpu = nullptr;
    if (!nvml.works() || !nvml.call("nvmlDeviceGetHandleByPciBusId_v2", bus_id.c_str(), &gpu)) continue;
    std::vector<NvmlLink>& links = found[bus_id];
    for (unsigned index = 0; index < kMostLinks; ++index) {
      unsigned state = 0;
      if (nvml.call("nvmlDeviceGetNvLinkState", gpu, index, &state) && state == kLinkUp) {
        links.push_back(far_end(nvml, gpu, index));
      }
    }
  }
  return found;
}

}  // namespace fairlead::hwloc
