#include "topology/fingerprint.h"

#include <cstdint>
#include <filesystem>
#include <set>
#include <vector>

#include "base/text.h"
#include "topology/sysfs.h"

namespace fairlead::topology {
namespace {

/// Bounds the time on a host with hundreds of virtual functions.
constexpr std::size_t kMostModelsRead = 16;

/// The entries of `folder` that have `mark` in their name.
std::set<std::string> entries(const std::string& folder, std::string_view mark) {
  std::set<std::string> paths;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(folder, error), end; !error && entry != end; entry.increment(error)) {
    if (entry->path().filename().native().find(mark) != std::string::npos) paths.insert(entry->path());
  }
  return paths;
}

std::string count_and_models(const std::set<std::string>& devices, const std::string& model_file) {
  std::set<std::string> models;
  std::size_t read = 0;
  for (const std::string& device : devices) {
    if (read++ < kMostModelsRead) models.insert(read_attribute(device + model_file));
  }
  return std::string(trim(concat(devices.size(), " ", join({models.begin(), models.end()}, " "))));
}

/// /proc/cpuinfo would say more, but takes milliseconds. Features are left out: they change with the kernel.
std::string cpu_model(const std::string& cpus) {
  const std::string alias = read_attribute(cpus + "/modalias");
  return alias.substr(0, alias.find(":feature")) + read_attribute(cpus + "/cpu0/regs/identification/midr_el1");
}

}  // namespace

std::string hardware_traits(const std::string& sysfs) {
  const std::string cpus = sysfs + "/devices/system/cpu";
  std::set<std::string> gpus = entries(sysfs + "/bus/pci/drivers/nvidia", ":");
  gpus.merge(entries(sysfs + "/bus/pci/drivers/amdgpu", ":"));
  return concat(cpu_model(cpus), "; cpus ", read_attribute(cpus + "/present"),                                //
                "; cache ", read_attribute(cpus + "/cpu0/cache/index3/size"),                                 //
                "; numa ", read_attribute(sysfs + "/devices/system/node/online"),                             //
                "; gpus ", count_and_models(gpus, "/device"),                                                 //
                "; adapters ", count_and_models(entries(sysfs + "/class/infiniband", ""), "/device/device"),  //
                "; dax ", entries(sysfs + "/bus/dax/devices", "").size());
}

std::string fingerprint(const std::string& sysfs) {
  std::uint64_t hash = 0xCBF29CE484222325;  // FNV-1a: unlike std::hash, it is the same in every build.
  for (const char c : hardware_traits(sysfs)) hash = (hash ^ static_cast<unsigned char>(c)) * 0x100000001B3;
  std::string digits(16, '0');
  for (char& digit : digits) {
    digit = "0123456789abcdef"[hash >> 60];
    hash <<= 4;
  }
  return digits;
}

}  // namespace fairlead::topology
