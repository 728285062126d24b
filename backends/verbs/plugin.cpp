#include <exception>

#include "fairlead/transport.h"
#include "rail.h"
#include "transport/reason.h"

namespace fairlead::verbs {
namespace {

Rail& of(fairlead_rail* rail) { return *reinterpret_cast<Rail*>(rail); }
Connection& of(fairlead_connection* connection) { return *reinterpret_cast<Connection*>(connection); }

std::uint32_t devices(fairlead_reason* why) noexcept {
  give_reason(why, ports().why_none);
  return static_cast<std::uint32_t>(ports().usable.size());
}

fairlead_rail* open(const fairlead_job* job, std::uint32_t device, const fairlead_events* events,
                    fairlead_rail_info* info, fairlead_reason* why) noexcept {
  const Port& port = ports().usable[device];
  try {
    auto rail = std::make_unique<Rail>(port, *job, *events);
    rail->describe(*info);
    return reinterpret_cast<fairlead_rail*>(rail.release());
  } catch (const std::exception& error) {
    give_reason(why, concat(port.name, ": ", error.what()));
    return nullptr;
  }
}

fairlead_connection* connect(fairlead_rail* rail, std::int32_t peer, const void* address, std::size_t bytes) noexcept {
  return reinterpret_cast<fairlead_connection*>(of(rail).connect(peer, parse_exactly<Address>(address, bytes)));
}

int expose(fairlead_rail* rail, const void* data, std::size_t bytes, fairlead_memory_kind kind,
           fairlead_exposure* exposure) noexcept {
  return of(rail).expose(data, bytes, kind, *exposure) ? 1 : 0;
}

void read(fairlead_connection* connection, const void* key, std::size_t key_bytes, std::size_t offset, void* into,
          std::size_t bytes, fairlead_memory_kind kind, void* token) noexcept {
  of(connection).read(parse_exactly<Key>(key, key_bytes), offset, into, bytes, kind, token);
}

constexpr fairlead_transport kTable = {
    .size = sizeof(fairlead_transport),
    .flags = 0,
    .devices = devices,
    .open = open,
    .close = [](fairlead_rail* rail) noexcept { delete &of(rail); },
    .connect = connect,
    .reserve = [](fairlead_connection* connection, std::size_t) noexcept { return of(connection).reserve(); },
    .commit = [](fairlead_connection* connection, std::size_t bytes) noexcept { of(connection).commit(bytes); },
    .poll = [](fairlead_rail* rail) noexcept { return of(rail).poll(); },
    .expose = expose,
    .withdraw = [](fairlead_rail* rail, void* handle) noexcept { of(rail).withdraw(handle); },
    .read = read,
    .device_name = [](std::uint32_t device) noexcept { return ports().usable[device].name.c_str(); },
    .disconnect = [](fairlead_connection* connection) noexcept { of(connection).rail().disconnect(of(connection)); },
    .configure = nullptr,
    .meet_gpu = nullptr,
};

constexpr fairlead_plugin kPlugin = {sizeof(fairlead_plugin), FAIRLEAD_PLUGIN_TRANSPORT, "verbs",
                                     "iWARP, RoCE and InfiniBand, through libibverbs and librdmacm", &kTable};

}  // namespace
}  // namespace fairlead::verbs

const fairlead_plugin* fairlead_plugin_entry() { return &fairlead::verbs::kPlugin; }
