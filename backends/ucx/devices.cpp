#include "devices.h"

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <initializer_list>
#include <sstream>
#include <string_view>

#include "base/text.h"

namespace fairlead::ucx {
namespace {

namespace fs = std::filesystem;
using Names = std::initializer_list<std::string_view>;

constexpr const char* kAdapters = "/sys/class/infiniband";

/// Whether a list such as UCX_TLS=rc,tcp or UCX_TLS=^tcp admits what goes by any of `names`.
bool allows(const char* variable, Names names) {
  const char* value = std::getenv(variable);
  if (value == nullptr) return true;
  const bool excluding = *value == '^';
  std::istringstream list(value + (excluding ? 1 : 0));
  for (std::string item; std::getline(list, item, ',');) {
    if (item.starts_with('\\')) item.erase(0, 1);
    if (item == "all" || std::ranges::find(names, item) != names.end()) return !excluding;
  }
  return excluding;
}

std::string line_of(const fs::path& file) {
  std::string line;
  std::getline(std::ifstream(file), line);
  return line;
}

std::vector<fs::path> entries_of(const fs::path& folder) {
  std::error_code absent;
  std::vector<fs::path> entries(fs::directory_iterator(folder, absent), {});
  std::ranges::sort(entries);
  return entries;
}

bool is_active(const fs::path& state_file) { return line_of(state_file).ends_with(": ACTIVE"); }

std::string netdev_of(const fs::path& adapter, const fs::path& port) {
  if (line_of(port / "link_layer") == "Ethernet") return line_of(port / "gid_attrs/ndevs/0");
  for (const fs::path& netdev : entries_of(adapter / "device/net")) {  // IP over InfiniBand counts ports from 0.
    const auto index = parse_whole_number(line_of(netdev / "dev_port"));
    if (index && concat(*index + 1) == port.filename()) return netdev.filename();
  }
  return {};
}

void add_adapters(std::vector<Device>& devices) {
  for (const fs::path& adapter : entries_of(kAdapters)) {
    if (!line_of(adapter / "node_type").ends_with(": CA")) continue;  // iWARP's are RNIC.
    for (const fs::path& port : entries_of(adapter / "ports")) {
      if (!is_active(port / "state")) continue;
      Device& device = devices.emplace_back();
      device.name = concat(adapter.filename().string(), ':', port.filename().string());
      device.netdev = netdev_of(adapter, port);
      device.sysfs_device = adapter / "device";
      device.state_file = port / "state";
      device.software = line_of(adapter / "node_desc") == "rxe";
      if (allows("UCX_TLS", {"ib", "rc", "rc_x", "rc_mlx5"})) device.transports.emplace_back("rc_mlx5");
      if (allows("UCX_TLS", {"ib", "rc", "rc_v", "rc_verbs"})) device.transports.emplace_back("rc_verbs");
    }
  }
}

/// Also those under a RoCE device: they reach peers that have none, and being one wire, the two are never striped.
void add_interfaces(std::vector<Device>& devices) {
  for (const IpInterface& interface : ip_interfaces()) {
    if (interface.loopback || !interface.carrier || interface.addresses.empty()) continue;
    Device& device = devices.emplace_back();
    device.name = device.netdev = interface.name;
    device.ip = *std::ranges::min_element(interface.addresses, {}, &IpAddress::version);
    if (allows("UCX_TLS", {"tcp"})) device.transports.emplace_back("tcp");
  }
}

bool is_excluded(const Device& device) {
  const std::string_view name = device.name;
  return device.transports.empty() || !allows("UCX_NET_DEVICES", {name, name.substr(0, name.find(':'))});
}

std::string blame_settings(const std::vector<Device>& devices) {
  std::string text;
  for (const char* variable : {"UCX_TLS", "UCX_NET_DEVICES"}) {
    if (const char* value = std::getenv(variable)) text += concat(text.empty() ? "" : " with ", variable, '=', value);
  }
  text += " allows neither tcp nor rc on any of";
  for (const Device& device : devices) text += concat(&device == devices.data() ? " " : ", ", device.name);
  return text;
}

}  // namespace

bool Device::is_live() const {
  if (!is_tcp()) return is_active(state_file);
  return std::ranges::any_of(ip_interfaces(), [&](const IpInterface& one) { return one.name == name && one.carrier; });
}

Devices find_devices() {
  std::vector<Device> all;
  add_adapters(all);
  add_interfaces(all);
  if (all.empty()) return {{}, "no InfiniBand or RoCE port is active, and no network interface but loopback is up"};
  Devices found{all, {}};
  std::erase_if(found.usable, is_excluded);
  if (found.usable.empty()) found.why_none = blame_settings(all);
  return found;
}

}  // namespace fairlead::ucx
