#include "port.h"

#include <sys/socket.h>
#include <unistd.h>

#include <fstream>

namespace fairlead::verbs {
namespace {

Fabric fabric_of(const ibv_context& device, const ibv_port_attr& port) {
  if (device.device->transport_type == IBV_TRANSPORT_IWARP) return Fabric::kIwarp;
  return port.link_layer == IBV_LINK_LAYER_ETHERNET ? Fabric::kRoce : Fabric::kInfiniBand;
}

// librdmacm never frees a device that rdma_get_devices has listed, as long as the list is kept.
std::vector<Port> active_ports() {
  int count = 0;
  static ibv_context** const devices = rdma_get_devices(&count);
  std::vector<Port> active;
  for (ibv_context* device : std::span(devices, devices == nullptr ? 0 : count)) {
    ibv_device_attr limits{};
    if (device == nullptr || ibv_query_device(device, &limits) != 0) continue;
    if (limits.max_qp_rd_atom < 1 || limits.max_qp_init_rd_atom < 1) continue;
    for (int index = 0; index < limits.phys_port_cnt; ++index) {
      const auto number = static_cast<std::uint8_t>(index + 1);
      ibv_port_attr port{};
      if (ibv_query_port(device, number, &port) != 0 || port.state != IBV_PORT_ACTIVE) continue;
      active.push_back({concat(device->device->name, ':', number),
                        device,
                        number,
                        fabric_of(*device, port),
                        limits,
                        {},
                        concat(device->device->ibdev_path, "/device")});
    }
  }
  std::ranges::sort(active, {}, &Port::name);
  return active;
}

// Binding to an address shows which port is behind it, whatever the fabric and however VLANs and bonds are stacked.
void find_doorways(std::vector<Port>& active) {
  const Channel channel(check(rdma_create_event_channel(), "open /dev/infiniband/rdma_cm"));
  for (const IpInterface& interface : ip_interfaces()) {
    if (interface.loopback || !interface.up) continue;
    for (const IpAddress& ip : interface.addresses) {
      const CmId id = make_id(channel.get());
      sockaddr_storage address = ip.with_port(0);
      if (rdma_bind_addr(id.get(), as_address(address)) != 0) continue;
      for (Port& port : active) {
        if (port.device == id->verbs && port.number == id->port_num) port.doorways.push_back({interface.name, ip});
      }
    }
  }
  for (Port& port : active) {
    std::stable_partition(port.doorways.begin(), port.doorways.end(),
                          [](const Doorway& doorway) { return doorway.ip.version == 4; });
  }
}

bool has_device() {
  int count = 0;
  if (ibv_device** list = ibv_get_device_list(&count)) ibv_free_device_list(list);
  return count > 0;
}

std::vector<Port> usable_ports() {
  if (!has_device()) throw Error("there is no RDMA device, or no provider for it (ibverbs-providers)");
  if (!Channel(rdma_create_event_channel())) throw Error("cannot open /dev/infiniband/rdma_cm; load module rdma_ucm");
  std::vector<Port> active = active_ports();
  if (active.empty()) throw Error("no RDMA device has an active port");
  find_doorways(active);
  const std::string first = active.front().name;
  std::erase_if(active, [](const Port& port) { return port.doorways.empty(); });
  if (active.empty()) throw Error(first, " has no IP address, which rdma_cm needs; on InfiniBand, set up IPoIB");
  return active;
}

/// The address that the kernel would send from. Connecting a datagram socket sends nothing.
std::optional<IpAddress> source_towards(const IpAddress& other) {
  const int probe = socket(other.family(), SOCK_DGRAM | SOCK_CLOEXEC, 0);
  if (probe < 0) return std::nullopt;
  sockaddr_storage address = other.with_port(1);
  socklen_t bytes = sizeof address;
  const bool routed =
      connect(probe, as_address(address), bytes) == 0 && getsockname(probe, as_address(address), &bytes) == 0;
  close(probe);
  return routed ? std::optional(IpAddress::from(*as_address(address))) : std::nullopt;
}

}  // namespace

bool Doorway::reaches(const IpAddress& other, Fabric fabric) const {
  if (in_subnet(ip, other)) return true;
  if (fabric == Fabric::kInfiniBand || ip.version != other.version) return false;
  const std::optional<IpAddress> source = source_towards(other);
  return source && source->same_as(ip);
}

bool Port::is_software() const {
  constexpr std::uint32_t kOldRxe = 0, kRxe = 0xffffff, kSiw = 0x626d74;
  return limits.vendor_id == kOldRxe || limits.vendor_id == kRxe || limits.vendor_id == kSiw;
}

bool Port::must_keep_silent() const {
  ibv_port_attr now{};
  return fabric == Fabric::kRoce && is_software() && ibv_query_port(device, number, &now) == 0 &&
         now.state != IBV_PORT_ACTIVE;
}

// nvidia-peermem serves only NVIDIA's own adapters.
bool Port::has_peer_memory() const {
  constexpr std::uint32_t kMellanox = 0x02c9;
  return limits.vendor_id == kMellanox &&
         (access("/sys/module/nvidia_peermem", F_OK) == 0 || access("/sys/module/nv_peer_mem", F_OK) == 0);
}

double Port::latency_seconds() const {
  if (is_software()) return 15e-6;
  return fabric == Fabric::kInfiniBand ? 1.3e-6 : fabric == Fabric::kRoce ? 2e-6 : 4e-6;
}

double Port::bytes_per_second() const {
  constexpr double kPerGigabit = 0.12e9, kMostInSoftware = 1e9;
  constexpr unsigned kUnknownGigabits = 10;
  unsigned gigabits = 0;  // The file says "100 Gb/sec (4X EDR)".
  std::ifstream(concat(device->device->ibdev_path, "/ports/", number, "/rate")) >> gigabits;
  const double rate = (gigabits == 0 ? kUnknownGigabits : gigabits) * kPerGigabit;
  return is_software() ? std::min(rate, kMostInSoftware) : rate;
}

const Ports& ports() {
  static const Ports found = []() -> Ports {
    try {
      return {usable_ports(), ""};
    } catch (const Error& error) {
      return {{}, error.what()};
    }
  }();
  return found;
}

}  // namespace fairlead::verbs
