// NVML for GPUs on buses 1, 2 and 3. The first two share four links, and all have 12 to NVSwitches that are hidden.
#include <cstdint>
#include <cstdlib>
#include <cstring>

namespace {

constexpr int kSuccess = 0;
constexpr int kInvalidArgument = 2;
constexpr int kNotSupported = 3;
constexpr unsigned kDirectLinks = 4;
constexpr unsigned kLinks = 16;
constexpr unsigned kOffsetOfBus = 20;

unsigned bus_of(void* gpu) { return static_cast<unsigned>(reinterpret_cast<std::uintptr_t>(gpu)); }

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

int nvmlInit_v2() { return kSuccess; }
int nvmlShutdown() { return kSuccess; }

int nvmlDeviceGetHandleByPciBusId_v2(const char* bus_id, void** gpu) {
  *gpu = reinterpret_cast<void*>(std::strtoul(bus_id + sizeof "0000", nullptr, 16));
  return kSuccess;
}

int nvmlDeviceGetNvLinkState(void* gpu, unsigned link, unsigned* is_up) {
  if (link >= kLinks) return kInvalidArgument;
  *is_up = link >= kDirectLinks || bus_of(gpu) != 3 ? 1 : 0;
  return kSuccess;
}

int nvmlDeviceGetNvLinkRemoteDeviceType(void* /*gpu*/, unsigned link, unsigned* type) {
  *type = link < kDirectLinks ? 0 : 2;
  return kSuccess;
}

int nvmlDeviceGetNvLinkRemotePciInfo_v2(void* gpu, unsigned link, char* pci) {
  if (link >= kDirectLinks) return kNotSupported;
  const unsigned peer = 3 - bus_of(gpu);
  std::memcpy(pci + kOffsetOfBus, &peer, sizeof peer);
  return kSuccess;
}
}
#pragma GCC visibility pop
