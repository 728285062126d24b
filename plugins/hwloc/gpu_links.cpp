#include "gpu_links.h"

#include <algorithm>
#include <cmath>
#include <memory>
#include <optional>
#include <utility>

#include "base/text.h"
#include "nvml.h"
#include "topology/catalogue.h"

namespace fairlead::hwloc {
namespace {

using topology::catalogue_link;

/// hwloc's MB/s for one link: of NVLink 1 to 5, and of xGMI.
constexpr double kNvlinkSpeeds[] = {20'000, 25'000, 25'000, 25'000, 50'000};
constexpr double kXgmiSpeed = 50'000;
constexpr double kMostLinksToOnePeer = 1024;

/// How many links lead to each device.
using Widths = std::map<DeviceId, unsigned>;

struct Nvlinks {
  unsigned generation = 0;
  std::map<DeviceId, Widths> direct;    ///< From each GPU to GPUs and CPUs.
  std::map<std::string, Widths> chips;  ///< From each NVSwitch to GPUs.
};

struct Cell {
  hwloc_obj_t from;
  hwloc_obj_t to;
  double value;
};

/// The entries of one of hwloc's matrices that are neither zero nor on its diagonal.
std::vector<Cell> cells_of(const Survey& survey, const char* name) {
  hwloc_distances_s* matrix = nullptr;
  unsigned count = 1;
  if (hwloc_distances_get_by_name(survey.machine, name, &count, &matrix, 0) != 0 || count == 0) return {};
  const auto release = [&survey](hwloc_distances_s* held) { hwloc_distances_release(survey.machine, held); };
  const std::unique_ptr<hwloc_distances_s, decltype(release)> owner(matrix, release);
  std::vector<Cell> cells;
  for (std::size_t row = 0; row < matrix->nbobjs; ++row) {
    for (std::size_t column = 0; column < matrix->nbobjs; ++column) {
      const Cell cell{matrix->objs[row], matrix->objs[column],
                      static_cast<double>(matrix->values[row * matrix->nbobjs + column])};
      if (row != column && cell.value > 0 && cell.from != nullptr && cell.to != nullptr) cells.push_back(cell);
    }
  }
  return cells;
}

std::optional<DeviceId> gpu_of(const Survey& survey, hwloc_obj_t object) {
  if (object->type == HWLOC_OBJ_OS_DEVICE && !survey.ids.contains(object)) object = object->parent;
  const auto found = survey.ids.find(object);
  if (found == survey.ids.end() || survey.graph.device(found->second).kind != DeviceKind::gpu) return std::nullopt;
  return found->second;
}

unsigned width_of(const Cell& cell, double link_speed) {
  return static_cast<unsigned>(std::clamp(std::round(cell.value / link_speed), 1.0, kMostLinksToOnePeer));
}

void read_matrix(Survey& survey, Nvlinks& found) {
  for (const Cell& cell : cells_of(survey, "NVLinkBandwidth")) {
    const std::optional<DeviceId> gpu = gpu_of(survey, cell.from);
    if (!gpu) continue;
    const unsigned width = width_of(cell, kNvlinkSpeeds[found.generation - 1]);
    if (const std::optional<DeviceId> peer = gpu_of(survey, cell.to)) {
      found.direct[*gpu][*peer] = width;
    } else if (cell.to->cpuset != nullptr) {
      found.direct[*gpu][survey.cpu_near(cell.to)] = width;
    } else if (subtype_of(cell.to) == "NVSwitch" || cell.to->type == HWLOC_OBJ_PCI_DEVICE) {
      found.chips[concat(cell.to->gp_index)][*gpu] = width;
    }
  }
}

/// False if the driver could not be asked.
bool read_driver(Survey& survey, const std::vector<Gpu>& gpus, Nvlinks& found) {
  std::map<std::string, const Gpu*> by_bus_id;
  std::vector<std::string> bus_ids;
  for (const Gpu& gpu : gpus) by_bus_id[bus_ids.emplace_back(bus_id(gpu.object))] = &gpu;
  const auto answers = ask_nvml(bus_ids);
  for (const auto& [own_bus_id, links] : answers) {
    const Gpu& gpu = *by_bus_id.at(own_bus_id);
    for (const NvmlLink& link : links) {
      if (link.peer == NvmlLink::Peer::nvswitch) {
        ++found.chips[link.peer_bus_id][gpu.id];
      } else if (link.peer == NvmlLink::Peer::cpu) {
        ++found.direct[gpu.id][survey.cpu_near(gpu.object)];
      } else if (const auto peer = by_bus_id.find(link.peer_bus_id); peer != by_bus_id.end()) {
        ++found.direct[gpu.id][peer->second->id];
      }
    }
  }
  return !answers.empty();
}

LinkType nvlink(const Nvlinks& found, unsigned width) {
  return catalogue_link(link_kind::kNvlink, concat(found.generation), width);
}

void add_direct_links(Survey& survey, const Nvlinks& found) {
  std::set<std::pair<DeviceId, DeviceId>> joined;
  for (const auto& [gpu, peers] : found.direct) {
    for (const auto& [peer, width] : peers) {
      if (peer == gpu || !joined.emplace(std::min(gpu, peer), std::max(gpu, peer)).second) continue;
      LinkType link = nvlink(found, width);
      if (survey.graph.device(peer).kind == DeviceKind::cpu) link.kind = link_kind::kC2c;
      survey.graph.add_link(gpu, peer, link);
    }
  }
}

/// Chips that serve the same GPUs.
struct Board {
  unsigned chips = 0;
  Widths widths;
};

std::map<std::set<DeviceId>, Board> boards_of(const Nvlinks& found) {
  std::map<std::set<DeviceId>, Board> boards;
  for (const auto& [chip, widths] : found.chips) {
    std::set<DeviceId> gpus;
    for (const auto& [gpu, width] : widths) gpus.insert(gpu);
    Board& board = boards[gpus];
    ++board.chips;
    for (const auto& [gpu, width] : widths) board.widths[gpu] += width;
  }
  return boards;
}

void add_switches(Survey& survey, const Nvlinks& found) {
  Widths ports;
  for (const auto& [gpus, board] : boards_of(found)) {
    const DeviceId id = survey.add({DeviceKind::nvswitch, 0, "", "", "", board.chips});
    unsigned own_ports = 0;
    for (const auto& [gpu, width] : board.widths) {
      survey.graph.add_link(gpu, id, nvlink(found, width));
      own_ports += width;
    }
    for (const auto& [earlier, its_ports] : ports) {
      survey.note(
          "only the NVLinks of GPUs are reported, so boards of NVSwitches are taken to be joined at full width");
      LinkType trunk = nvlink(found, std::min(own_ports, its_ports));
      trunk.estimate = true;
      survey.graph.add_link(earlier, id, trunk);
    }
    ports[id] = own_ports;
  }
}

void add_nvlinks(Survey& survey, const std::vector<Gpu>& gpus) {
  constexpr unsigned kLikeliestGeneration = 3;
  const unsigned newest = std::ranges::max(gpus, {}, &Gpu::nvlink).nvlink;
  Nvlinks found{newest == 0 ? kLikeliestGeneration : newest, {}, {}};
  read_matrix(survey, found);
  const bool listed = !found.direct.empty() || !found.chips.empty();
  const bool known = listed || (survey.is_live() && read_driver(survey, gpus, found));
  if (!known && newest != 0 && gpus.size() > 1) {
    survey.note("no NVLinks are listed, so none are used; if these GPUs have some, hwloc could not ask NVML");
  }
  add_direct_links(survey, found);
  add_switches(survey, found);
}

void add_xgmi_links(Survey& survey) {
  std::set<std::pair<hwloc_obj_t, hwloc_obj_t>> indirect;
  for (const Cell& hops : cells_of(survey, "XGMIHops")) {
    if (hops.value > 1) indirect.emplace(hops.from, hops.to);
  }
  for (const Cell& cell : cells_of(survey, "XGMIBandwidth")) {
    const std::optional<DeviceId> from = gpu_of(survey, cell.from);
    const std::optional<DeviceId> to = gpu_of(survey, cell.to);
    if (!from || !to || *from >= *to || indirect.contains({cell.from, cell.to})) continue;
    survey.graph.add_link(*from, *to, catalogue_link(link_kind::kXgmi, "", width_of(cell, kXgmiSpeed)));
  }
}

}  // namespace

void add_gpu_links(Survey& survey, const std::vector<Gpu>& gpus) {
  if (gpus.empty()) return;
  add_nvlinks(survey, gpus);
  add_xgmi_links(survey);
}

}  // namespace fairlead::hwloc
