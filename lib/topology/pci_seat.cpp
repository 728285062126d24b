#include "topology/pci_seat.h"

#include <algorithm>
#include <array>
#include <string_view>

#include "base/text.h"
#include "base/whole_number.h"
#include "topology/catalogue.h"
#include "topology/sysfs.h"

namespace fairlead::topology {
namespace {

namespace fs = std::filesystem;

/// As in 0000:07:00.0.
bool names_a_function(const std::string& name) {
  return std::ranges::count(name, ':') == 2 && name.size() >= 12 && name[name.size() - 2] == '.';
}

// An idle GPU lowers its link's speed but not its width. Both ends of a link are on the way, so the slower one shows.
std::optional<LinkType> link_of(const fs::path& function) {
  constexpr std::array<std::string_view, 6> kGigatransfers = {"2", "5", "8", "16", "32", "64"};
  constexpr unsigned kMostLanes = 32;
  const std::string speed = read_attribute(function / "max_link_speed");  // As in "16.0 GT/s PCIe".
  const auto* found = std::ranges::find(kGigatransfers, speed.substr(0, speed.find_first_of(". ")));
  const unsigned lanes = parse_whole_number(read_attribute(function / "current_link_width")).value_or(0);
  if (found == kGigatransfers.end() || lanes == 0 || lanes > kMostLanes) return std::nullopt;
  return catalogue_link(link_kind::kPcie, concat(found - kGigatransfers.begin() + 1), lanes);
}

}  // namespace

std::optional<PciSeat> PciSeat::of(const char* sysfs_device) {
  if (sysfs_device == nullptr) return std::nullopt;
  PciSeat seat;
  std::error_code absent;
  for (fs::path folder = fs::canonical(sysfs_device, absent); names_a_function(folder.filename());
       folder = folder.parent_path()) {
    seat.functions_.insert(seat.functions_.begin(), folder);
  }
  if (seat.functions_.empty()) return std::nullopt;
  seat.numa_node_ = read_attribute(seat.functions_.back() / "numa_node");
  if (seat.numa_node_ == "-1") seat.numa_node_.clear();
  return seat;
}

std::size_t PciSeat::shared_bridges(const PciSeat& other) const {
  return std::ranges::mismatch(functions_, other.functions_).in1 - functions_.begin();
}

bool PciSeat::shares_numa_node(const PciSeat& other) const {
  return numa_node_.empty() || other.numa_node_.empty() || numa_node_ == other.numa_node_;
}

std::optional<LinkType> PciSeat::uplink() const {
  std::optional<LinkType> slowest;
  for (const fs::path& function : functions_) {
    const std::optional<LinkType> link = link_of(function);
    if (link && (!slowest || link->cost.per_byte > slowest->cost.per_byte)) slowest = link;
  }
  return slowest;
}

}  // namespace fairlead::topology
