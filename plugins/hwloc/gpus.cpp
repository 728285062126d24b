#include "gpus.h"

#include <algorithm>

#include "topology/catalogue.h"

namespace fairlead::hwloc {
namespace {

constexpr unsigned kNvidia = 0x10DE;
constexpr unsigned kAmd = 0x1002;
constexpr unsigned kIntel = 0x8086;

constexpr unsigned kVgaClass = 0x0300;
constexpr unsigned k3dClass = 0x0302;
constexpr unsigned kOtherDisplayClass = 0x0380;
constexpr unsigned kAcceleratorClass = 0x1200;

/// OpenCL is not among them: in virtual machines, hwloc hangs its devices under whatever has a like address.
constexpr std::string_view kDrivers[] = {"nvml", "rsmi", "cuda", "ze"};

/// NVIDIA numbers its devices in the order of their architectures.
struct Architecture {
  unsigned first_device;
  unsigned pcie;
  unsigned nvlink;
};
constexpr Architecture kArchitectures[] = {
    {0x15F0, 3, 1},  // Pascal
    {0x1D80, 3, 2},  // Volta, Turing
    {0x2080, 4, 3},  // Ampere
    {0x2300, 5, 4},  // Hopper
    {0x2400, 4, 3},  // Ampere, Ada
    {0x2900, 5, 5},  // Blackwell
};

bool has_driver(hwloc_obj_t object, std::string_view driver) {
  return std::ranges::any_of(os_devices(object), [&](hwloc_obj_t one) { return name_of(one).starts_with(driver); });
}

/// A server's console is a VGA device too, so the class alone does not tell.
bool is_gpu(hwloc_obj_t device) {
  const auto& pci = device->attr->pcidev;
  const bool computes = pci.class_id == k3dClass || pci.class_id == kOtherDisplayClass;
  if (pci.vendor_id == kNvidia) return computes || pci.class_id == kVgaClass;
  if (pci.vendor_id != kAmd && pci.vendor_id != kIntel) return false;
  if (computes || (pci.vendor_id == kAmd && pci.class_id == kAcceleratorClass)) return true;
  return pci.class_id == kVgaClass &&
         (has_driver(device, "rsmi") || has_driver(device, "ze") || has_driver(device, "opencl"));
}

std::vector<hwloc_obj_t> find_gpus(const Survey& survey) {
  std::vector<hwloc_obj_t> gpus = survey.objects(HWLOC_OBJ_PCI_DEVICE);
  std::erase_if(gpus, [](hwloc_obj_t device) { return !is_gpu(device); });
  for (const std::string_view driver : kDrivers) {
    if (!gpus.empty()) break;
    gpus = survey.objects(HWLOC_OBJ_OS_DEVICE);
    std::erase_if(gpus, [&](hwloc_obj_t device) {
      return !has_driver(device, driver) || device->parent->type == HWLOC_OBJ_OS_DEVICE;
    });
  }
  return gpus;
}

std::string_view model_of(hwloc_obj_t gpu) {
  for (hwloc_obj_t device : os_devices(gpu)) {
    if (!info(device, "GPUModel").empty()) return info(device, "GPUModel");
  }
  return info(gpu, "PCIDevice");
}

void find_generations(Gpu& gpu) {
  if (gpu.object->type != HWLOC_OBJ_PCI_DEVICE || gpu.object->attr->pcidev.vendor_id != kNvidia) return;
  for (const Architecture& architecture : kArchitectures) {
    if (gpu.object->attr->pcidev.device_id < architecture.first_device) break;
    gpu.pcie = architecture.pcie;
    gpu.nvlink = architecture.nvlink;
  }
}

/// hwloc does not show this link, but these GPUs never come without it.
bool is_beside_grace(std::string_view model) {
  return std::ranges::any_of(std::initializer_list<std::string_view>{"GH200", "GB200", "GB300"},
                             [&](std::string_view chip) { return model.find(chip) != std::string_view::npos; });
}

}  // namespace

std::vector<Gpu> add_gpus(Survey& survey) {
  std::vector<Gpu> gpus;
  for (hwloc_obj_t object : find_gpus(survey)) {
    Gpu& gpu = gpus.emplace_back(Gpu{object, survey.add(DeviceKind::gpu, model_of(object))});
    survey.ids[object] = gpu.id;
    find_generations(gpu);
    if (is_beside_grace(model_of(object))) {
      survey.graph.add_link(survey.cpu_near(object), gpu.id, topology::catalogue_link(link_kind::kC2c));
    }
  }
  return gpus;
}

}  // namespace fairlead::hwloc
