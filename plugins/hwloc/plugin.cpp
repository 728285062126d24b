#include <cerrno>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <memory>

#include "adapters.h"
#include "base/error.h"
#include "gpu_links.h"
#include "pcie_tree.h"
#include "plain_xml.h"
#include "transport/discovery.h"
#include "transport/reason.h"
#include "trial.h"

namespace fairlead::hwloc {
namespace {

constexpr std::size_t kLargestXmlFile = 32 << 20;
constexpr unsigned kCxlMemoryClass = 0x0502;

using Machine = std::unique_ptr<hwloc_topology, decltype(&hwloc_topology_destroy)>;

/// From `xml`, or this machine if that is empty. It is the whole machine, whatever part of it a job was given.
Machine open_machine(const std::string& xml) {
  hwloc_topology_t opened = nullptr;
  if (hwloc_topology_init(&opened) != 0) throw Error("hwloc cannot start: ", std::strerror(errno));
  Machine machine(opened, hwloc_topology_destroy);
  hwloc_topology_set_flags(opened, HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED | HWLOC_TOPOLOGY_FLAG_DONT_CHANGE_BINDING);
  hwloc_topology_set_io_types_filter(opened, HWLOC_TYPE_FILTER_KEEP_ALL);
  // These would open displays and start GPU runtimes in the user's process.
  for (const char* component : {"gl", "opencl", "cuda"}) {
    hwloc_topology_set_components(opened, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, component);
  }
  if (!xml.empty() && hwloc_topology_set_xmlbuffer(opened, xml.c_str(), static_cast<int>(xml.size() + 1)) != 0) {
    throw Error("hwloc cannot parse it");
  }
  if (hwloc_topology_load(opened) != 0) throw Error("hwloc cannot load it");
  return machine;
}

/// One that already serves as a NUMA node is in the graph as that.
std::vector<hwloc_obj_t> add_cxl_memories(Survey& survey) {
  std::string in_use;
  for (hwloc_obj_t numa : survey.objects(HWLOC_OBJ_NUMANODE)) in_use += info(numa, "CXLDevice");
  std::vector<hwloc_obj_t> memories = survey.objects(HWLOC_OBJ_PCI_DEVICE);
  std::erase_if(memories, [&](hwloc_obj_t device) {
    return device->attr->pcidev.class_id != kCxlMemoryClass || in_use.find(bus_id(device)) != std::string::npos;
  });
  for (hwloc_obj_t memory : memories) survey.ids[memory] = survey.add(DeviceKind::memory, "CXL");
  return memories;
}

topology::Graph graph_of(const Machine& machine) {
  topology::Graph graph;
  Survey survey(machine.get(), graph);
  const std::vector<Gpu> gpus = add_gpus(survey);
  const std::vector<hwloc_obj_t> memories = add_cxl_memories(survey);
  const std::vector<hwloc_obj_t> adapters = add_adapters(survey);
  PcieTree tree(survey, gpus);
  for (const Gpu& gpu : gpus) tree.attach(gpu);
  for (hwloc_obj_t memory : memories) tree.attach(memory);
  for (hwloc_obj_t adapter : adapters) join_network(survey, adapter, tree.attach(adapter));
  add_gpu_links(survey, gpus);
  return graph;
}

std::string read_xml(const char* path) {
  std::ifstream file(path, std::ios::binary);
  if (!file) throw Error(std::strerror(errno));
  const std::size_t bytes = std::filesystem::file_size(path);
  if (bytes > kLargestXmlFile) throw Error("it is larger than the limit of ", kLargestXmlFile >> 20, " MiB");
  std::string xml(bytes, '\0');
  if (!file.read(xml.data(), static_cast<std::streamsize>(bytes))) throw Error(std::strerror(errno));
  xml = plain_xml(xml);
  if (xml.starts_with("<topology version=\"3.")) {
    throw Error("it is in version 3 of hwloc's XML, and hwloc " HWLOC_VERSION
                " reads up to version 2; write it again with `lstopo --export-xml-flags v2`");
  }
  // hwloc expects these lines where it does have libxml2.
  return "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<!DOCTYPE topology SYSTEM \"hwloc2.dtd\">\n" + xml;
}

bool discover(const char* xml_path, topology::Graph* graph, fairlead_reason* why) {
  try {
    const std::string xml = xml_path[0] == '\0' ? "" : read_xml(xml_path);
    if (!xml.empty()) try_in_child([&xml] { graph_of(open_machine(xml)); });
    *graph = graph_of(open_machine(xml));
    return true;
  } catch (const std::exception& error) {
    give_reason(why, error.what());
    return false;
  }
}

constexpr DiscoveryTable kTable{sizeof kTable, FAIRLEAD_VERSION, discover};
constexpr fairlead_plugin kPlugin{sizeof kPlugin, FAIRLEAD_PLUGIN_DISCOVERY, "hwloc",
                                  "reads the topology of this machine, or of an hwloc XML file", &kTable};

}  // namespace
}  // namespace fairlead::hwloc

const fairlead_plugin* fairlead_plugin_entry() { return &fairlead::hwloc::kPlugin; }
