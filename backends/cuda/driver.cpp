#include "cuda/driver.h"

#include <dlfcn.h>

#include <algorithm>

#include "base/error.h"

namespace fairlead::cuda {
namespace {

constexpr int kOldestDriver = 12000;  // It has cuCtxGetId.

template <typename... Arguments>
void bind(CUresult (*&call)(Arguments...), void* library, const char* symbol) {
  call = library == nullptr ? nullptr : reinterpret_cast<CUresult (*)(Arguments...)>(dlsym(library, symbol));
  if (call == nullptr) call = [](Arguments...) { return CUDA_ERROR_NOT_SUPPORTED; };
}

std::string problem_of(const Driver& calls) {
  int version = 0;
  if (calls.cuDriverGetVersion(&version) != CUDA_SUCCESS || version == 0) {
    return "libcuda.so.1 is a stub, not NVIDIA's driver; take the toolkit's stubs folder out of LD_LIBRARY_PATH";
  }
  if (version >= kOldestDriver) return "";
  return concat("NVIDIA's driver is for CUDA ", version / 1000, ".", version % 1000 / 10, "; install one for CUDA ",
                kOldestDriver / 1000, " or later");
}

Driver load() {
  Driver calls{};
  void* library = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_LOCAL);
  if (library == nullptr) calls.problem = concat("no NVIDIA driver: ", dlerror());
#define FAIRLEAD_CUDA_SYMBOL(name) #name
#define FAIRLEAD_CUDA_BIND(name) bind(calls.name, library, FAIRLEAD_CUDA_SYMBOL(name));
  FAIRLEAD_CUDA_CALLS(FAIRLEAD_CUDA_BIND)
  FAIRLEAD_CUDA_PEER_CALLS(FAIRLEAD_CUDA_BIND)
  if (library != nullptr) calls.problem = problem_of(calls);
  return calls;
}

}  // namespace

const Driver& driver() {
  static const Driver& calls = *new Driver(load());  // MPI_Finalize may run after the destructors of statics.
  return calls;
}

bool is_initialised() {
  CUcontext current = nullptr;
  return driver().cuCtxGetCurrent(&current) == CUDA_SUCCESS;
}

std::string describe(CUresult result) {
  const char* name = nullptr;
  const char* text = nullptr;
  if (driver().cuGetErrorName(result, &name) != CUDA_SUCCESS) return concat("CUDA error ", static_cast<int>(result));
  return driver().cuGetErrorString(result, &text) == CUDA_SUCCESS ? concat(name, " (", text, ")") : name;
}

int attribute_of(int ordinal, CUdevice_attribute attribute) {
  CUdevice device = 0;
  int value = 0;
  const bool tells = driver().cuDeviceGet(&device, ordinal) == CUDA_SUCCESS &&
                     driver().cuDeviceGetAttribute(&value, attribute, device) == CUDA_SUCCESS;
  return tells ? value : 0;
}

std::string sysfs_device_of(int ordinal) {
  CUdevice device = 0;
  char bus_id[32] = {};
  if (driver().cuDeviceGet(&device, ordinal) != CUDA_SUCCESS ||
      driver().cuDeviceGetPCIBusId(bus_id, sizeof bus_id - 1, device) != CUDA_SUCCESS) {
    return "";
  }
  std::ranges::transform(bus_id, bus_id, [](char digit) {
    return digit >= 'A' && digit <= 'F' ? static_cast<char>(digit - 'A' + 'a') : digit;
  });
  return concat("/sys/bus/pci/devices/", bus_id);
}

void check(CUresult result, std::string_view call) {
  if (result != CUDA_SUCCESS) throw Error(call, " gave ", describe(result));
}

}  // namespace fairlead::cuda
