#include "topology/link_type.h"

#include <utility>

#include "base/text.h"

namespace fairlead::topology {

bool is_network(std::string_view kind) {
  return kind == link_kind::kInfiniband || kind == link_kind::kRoce || kind == link_kind::kIwarp ||
         kind == link_kind::kEthernet;
}

LinkType LinkType::times(unsigned count) const {
  LinkType wider = *this;
  wider.width *= count;
  wider.cost.per_byte /= count;
  return wider;
}

std::string LinkType::label() const {
  using namespace link_kind;
  constexpr std::pair<std::string_view, std::string_view> kSpellings[] = {
      {kPcie, "PCIe"}, {kNvlink, "NVLink"},     {kC2c, "NVLink-C2C"},        {kXgmi, "xGMI"},  {kCxl, "CXL"},
      {kRoce, "RoCE"}, {kEthernet, "Ethernet"}, {kInfiniband, "InfiniBand"}, {kIwarp, "iWARP"}};
  std::string text = kind;
  for (const auto& [name, spelling] : kSpellings) {
    if (name == kind) text = spelling;
  }
  if (!generation.empty()) text += " " + generation;
  return width == 1 && kind != kPcie ? text : concat(text, " x", width);
}

}  // namespace fairlead::topology
