#include "api.h"

#include <dlfcn.h>
#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <map>

#include "capture.h"
#include "controls.h"
#include "storage.h"

namespace stand_in {
namespace {

struct Fault {
  CUresult error = CUDA_ERROR_UNKNOWN;
  long long first = 1;
  long long last = LLONG_MAX;
  long long calls = 0;
};

struct Driver {
  std::mutex lock;
  const Machine* machine = nullptr;
  std::vector<int> visible;
  std::map<std::string, long long> counters;
  std::map<std::string, Fault> faults;
  bool has_faults_set = false;
  bool is_forked = false;
  std::atomic<bool> is_initialised = false;
};

/// Never destroyed: the streams' thread, and a program's own destructors, outlive it.
Driver& driver() {
  static Driver& one = *new Driver;
  return one;
}

/// NAME=ERROR, NAME=ERROR@CALL, NAME=ERROR@FIRST- or NAME=ERROR@FIRST-LAST, with commas between.
void set_faults(const char* text) {
  driver().has_faults_set = true;
  driver().faults.clear();
  for (const std::string& item : split(text != nullptr ? text : "", ',')) {
    const std::vector<std::string> sides = split(item, '=');
    const std::vector<std::string> parts = split(sides.size() == 2 ? sides[1] : "", '@');
    Fault fault{.error = parts.empty() ? CUDA_SUCCESS : error_named(parts[0])};
    if (fault.error == CUDA_SUCCESS) give_up("the fault '" + item + "' is not like cuMemAlloc=OUT_OF_MEMORY@2-5");
    if (parts.size() > 1) {
      char* end = nullptr;
      fault.first = fault.last = std::strtoll(parts[1].c_str(), &end, 10);
      if (*end == '-') fault.last = end[1] == '\0' ? LLONG_MAX : std::strtoll(end + 1, nullptr, 10);
    }
    driver().faults[sides[0]] = fault;
  }
}

/// As in the real driver, the list ends at the first entry that names no GPU.
std::vector<int> find_visible(const Machine& machine) {
  const char* list = std::getenv("CUDA_VISIBLE_DEVICES");
  if (list == nullptr) return machine.allowed;
  std::vector<int> visible;
  for (const std::string& entry : split(list, ',')) {
    int found = -1;
    for (std::size_t index = 0; index < machine.allowed.size(); ++index) {
      const int gpu = machine.allowed[index];
      if (entry == std::to_string(index) || (entry.size() > 4 && machine.uuid_text(gpu).starts_with(entry)))
        found = gpu;
    }
    if (found < 0) break;
    require(std::ranges::count(visible, found) == 0, CUDA_ERROR_INVALID_DEVICE);
    visible.push_back(found);
  }
  return visible;
}

void initialise() {
  if (driver().machine != nullptr) return;
  const Machine described;
  driver().visible = find_visible(described);
  require(!driver().visible.empty(), CUDA_ERROR_NO_DEVICE);
  driver().machine = new Machine(described);
  pthread_atfork(nullptr, nullptr, [] { driver().is_forked = true; });
}

__attribute__((destructor)) void write_counters() {
  const char* prefix = std::getenv("CUDA_STAND_IN_COUNTERS");
  if (prefix == nullptr || driver().is_forked) return;
  const std::lock_guard lock(big_lock());
  const std::string path = prefix + ("." + std::to_string(getpid()));
  std::FILE* file = std::fopen(path.c_str(), "we");
  if (file == nullptr) give_up("cannot write " + path + ", which CUDA_STAND_IN_COUNTERS asks for");
  collect_storage();
  for (const auto& [name, value] : driver().counters) std::fprintf(file, "%s %lld\n", name.c_str(), value);
  std::fclose(file);
}

/// The suffix that a program built for `version` gets, where that is not simply the newest.
const char* suffix_for(std::string_view name, int version) {
  if (name == "cuCtxCreate") return version >= 12050 ? "_v4" : version >= 11040 ? "_v3" : "_v2";
  if (name == "cuCtxGetDevice" || name == "cuCtxSynchronize") return version >= 13000 ? "_v2" : "";
  if (name == "cuMemAdvise" || name == "cuMemPrefetchAsync") return version >= 12020 ? "_v2" : "";
  if (name == "cuStreamGetCtx") return version >= 12050 ? "_v2" : "";
  if (name == "cuGetProcAddress") return version >= 12000 ? "_v2" : "";
  return nullptr;
}

void* find_function(const std::string& name, int version) {
  static void* const self = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);
  if (!name.starts_with("cu") || name.find("_v") != std::string::npos) return nullptr;
  if (const char* suffix = suffix_for(name, version)) return dlsym(self, (name + suffix).c_str());
  void* newer = dlsym(self, (name + "_v2").c_str());
  return newer != nullptr ? newer : dlsym(self, name.c_str());
}

}  // namespace

thread_local bool is_in_host_function = false;

std::mutex& big_lock() { return driver().lock; }
const Machine& machine() { return *driver().machine; }
const std::vector<int>& visible_gpus() { return driver().visible; }
long long& counter(const std::string& name) { return driver().counters[name]; }

void count_or_fail(const std::string& name) {
  ++counter(name);
  if (!driver().has_faults_set) set_faults(std::getenv("CUDA_STAND_IN_FAIL"));
  const auto found = driver().faults.find(name);
  if (found == driver().faults.end()) return;
  Fault& fault = found->second;
  ++fault.calls;
  require(fault.calls < fault.first || fault.calls > fault.last, fault.error);
}

CUresult run_call(const char* function, void (*body)(void*), void* closure) {
  if (driver().is_forked) return CUDA_ERROR_NOT_INITIALIZED;
  if (is_in_host_function) return CUDA_ERROR_NOT_PERMITTED;
  const std::string_view versioned = function;
  // Programs with no use for a GPU make this call for every message, so it must not cost an exception.
  if (!driver().is_initialised && versioned == "cuCtxGetCurrent") return CUDA_ERROR_NOT_INITIALIZED;
  const std::lock_guard lock(big_lock());
  try {
    const std::string name(versioned.substr(0, versioned.find('_')));
    count_or_fail(name);
    require(driver().machine != nullptr || name == "cuInit", CUDA_ERROR_NOT_INITIALIZED);
    require_safe_during_capture(name);
    body(closure);
    return CUDA_SUCCESS;
  } catch (const CUresult& error) {
    return error;
  }
}

int gpu_of(CUdevice device) {
  require(device >= 0 && static_cast<std::size_t>(device) < visible_gpus().size(), CUDA_ERROR_INVALID_DEVICE);
  return visible_gpus()[static_cast<std::size_t>(device)];
}

CUdevice device_of(int gpu) {
  const auto found = std::ranges::find(visible_gpus(), gpu);
  return found == visible_gpus().end() ? -1 : static_cast<CUdevice>(found - visible_gpus().begin());
}

}  // namespace stand_in

using namespace stand_in;

CUresult cuInit(unsigned flags) {
  return call(__func__, [&] {
    require(flags == 0);
    initialise();
    driver().is_initialised = true;
  });
}

CUresult cuDriverGetVersion(int* version) {
  if (version == nullptr) return CUDA_ERROR_INVALID_VALUE;
  *version = CUDA_VERSION;
  return CUDA_SUCCESS;
}

CUresult cuGetProcAddress(const char* name, void** function, int version, cuuint64_t flags,
                          CUdriverProcAddressQueryResult* status) {
  if (name == nullptr || function == nullptr || version > CUDA_VERSION) return CUDA_ERROR_INVALID_VALUE;
  if ((flags & CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM) != 0) return CUDA_ERROR_NOT_SUPPORTED;
  *function = find_function(name, version);
  if (status != nullptr) {
    *status = *function != nullptr ? CU_GET_PROC_ADDRESS_SUCCESS : CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
  }
  return CUDA_SUCCESS;
}

long long cuStandInCounter(const char* name) {
  const std::lock_guard lock(big_lock());
  collect_storage();
  const auto found = driver().counters.find(name);
  return found != driver().counters.end() ? found->second : 0;
}

void cuStandInFail(const char* faults) {
  const std::lock_guard lock(big_lock());
  set_faults(faults);
}
