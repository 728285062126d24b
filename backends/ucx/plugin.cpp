#include <algorithm>
#include <exception>
#include <memory>

#include "base/text.h"
#include "devices.h"
#include "fairlead/transport.h"
#include "library.h"
#include "rail.h"
#include "release.h"
#include "transport/reason.h"

namespace fairlead::ucx {
namespace {

constexpr std::uint32_t kHostKinds = 1 << FAIRLEAD_MEMORY_HOST | 1 << FAIRLEAD_MEMORY_CXL;

Rail& self(fairlead_rail* rail) { return *reinterpret_cast<Rail*>(rail); }
Connection& self(fairlead_connection* connection) { return *reinterpret_cast<Connection*>(connection); }

/// Found once, so that a device keeps its number when a link comes or goes.
const Devices& known() {
  static const Devices kDevices = [] {
    const std::string mismatch = mismatch_of_releases();
    return mismatch.empty() ? find_devices() : Devices{{}, mismatch};
  }();
  return kDevices;
}

std::uint32_t readable_kinds(const Port& port) {
  return kHostKinds | (port.registers_gpu_memory() ? 1U << FAIRLEAD_MEMORY_GPU : 0);
}

void estimate_costs(const Port& port, fairlead_rail_info& info) {
  const Device& device = port.device();
  const double advertised = port.limits().bandwidth.shared + port.limits().bandwidth.dedicated;
  if (device.is_tcp()) {  // One core and the kernel set the pace of a fast link.
    info.latency_seconds = 10e-6;
    info.bytes_per_second = std::min(advertised, 2.2e9);
    info.read_latency_seconds = 3 * info.latency_seconds;
    info.read_bytes_per_second = info.bytes_per_second;
  } else if (device.software) {
    info.latency_seconds = 20e-6;
    info.bytes_per_second = info.read_bytes_per_second = std::min(advertised, 0.5e9);
    info.read_latency_seconds = 4 * info.latency_seconds;
  } else {  // Fragments are copied at both ends, and for a read, both ends register memory.
    info.latency_seconds = 1.5e-6;
    info.bytes_per_second = std::min(advertised, 6e9);
    info.read_latency_seconds = 50e-6;
    info.read_bytes_per_second = 1 / (1 / advertised + 2 * 0.03e-9);
  }
}

void describe_rail(const Port& port, fairlead_rail_info& info) {
  const Device& device = port.device();
  info.device = device.name.c_str();
  info.address = &port.address();
  info.address_bytes = sizeof(Address);
  info.max_fragment = port.max_fragment();
  info.readable_kinds = readable_kinds(port);
  info.wire = device.netdev.empty() ? nullptr : device.netdev.c_str();
  info.rides_ip = device.is_tcp() ? 1 : 0;
  info.sysfs_device = device.is_tcp() ? nullptr : device.sysfs_device.c_str();
  estimate_costs(port, info);
}

std::uint32_t devices(fairlead_reason* why) noexcept {
  try {
    give_reason(why, known().why_none);
    return static_cast<std::uint32_t>(known().usable.size());
  } catch (const std::exception& error) {
    give_reason(why, error.what());
    return 0;
  }
}

const char* device_name(std::uint32_t device) noexcept {
  return device < known().usable.size() ? known().usable[device].name.c_str() : nullptr;
}

fairlead_rail* open(const fairlead_job* job, std::uint32_t number, const fairlead_events* events,
                    fairlead_rail_info* info, fairlead_reason* why) noexcept {
  if (number >= known().usable.size()) {
    give_reason(why, concat("there is no device ", number));
    return nullptr;
  }
  const Device& device = known().usable[number];
  const Hush hush;
  try {
    auto rail = std::make_unique<Rail>(device, *job, *events);
    describe_rail(rail->port(), *info);
    return reinterpret_cast<fairlead_rail*>(rail.release());
  } catch (const Unserved&) {
    give_reason(why, "");
  } catch (const std::exception& error) {
    const std::string advice = device.is_tcp() ? "" : pinning_advice();
    give_reason(why, concat(device.name, ": ", error.what(), advice.empty() ? "" : ". ", advice));
  }
  return nullptr;
}

int expose(fairlead_rail* rail, const void* data, std::size_t bytes, fairlead_memory_kind kind,
           fairlead_exposure* exposure) noexcept {
  if ((readable_kinds(self(rail).port()) >> kind & 1) == 0) return 0;
  const Hush hush;
  Key* key = self(rail).expose(data, bytes);
  *exposure = {key, key, sizeof(Key)};
  return key != nullptr ? 1 : 0;
}

/// Runs `work` with UCX's log held back.
auto hushed(auto work) noexcept {
  const Hush hush;
  return work();
}

fairlead_connection* connect(fairlead_rail* rail, std::int32_t peer, const void* address, std::size_t bytes) noexcept {
  return reinterpret_cast<fairlead_connection*>(
      hushed([&] { return self(rail).connect(peer, view_of(address, bytes)); }));
}

void withdraw(fairlead_rail* rail, void* handle) noexcept {
  hushed([&] { self(rail).withdraw(static_cast<const Key*>(handle)->serial); });
}

void read(fairlead_connection* from, const void* key, std::size_t key_bytes, std::size_t offset, void* into,
          std::size_t bytes, fairlead_memory_kind, void* token) noexcept {
  hushed([&] { self(from).read(view_of(key, key_bytes), offset, static_cast<std::byte*>(into), bytes, token); });
}

constexpr fairlead_transport kTable = {
    .size = sizeof(fairlead_transport),
    .flags = 0,
    .devices = devices,
    .open = open,
    .close = [](fairlead_rail* rail) { hushed([&] { delete &self(rail); }); },
    .connect = connect,
    .reserve = [](fairlead_connection* to, std::size_t) { return hushed([&] { return self(to).reserve(); }); },
    .commit = [](fairlead_connection* to, std::size_t bytes) { hushed([&] { self(to).commit(bytes); }); },
    .poll = [](fairlead_rail* rail) { return hushed([&] { return self(rail).poll(); }); },
    .expose = expose,
    .withdraw = withdraw,
    .read = read,
    .device_name = device_name,
    .disconnect = [](fairlead_connection* connection) { hushed([&] { self(connection).disconnect(); }); },
    .configure = nullptr,
    .meet_gpu = nullptr,
};

}  // namespace
}  // namespace fairlead::ucx

const fairlead_plugin* fairlead_plugin_entry() {
  fairlead::ucx::end_loading();
  static constexpr fairlead_plugin kPlugin = {sizeof(fairlead_plugin), FAIRLEAD_PLUGIN_TRANSPORT, "ucx",
                                              "InfiniBand, RoCE and TCP through UCX", &fairlead::ucx::kTable};
  return &kPlugin;
}
