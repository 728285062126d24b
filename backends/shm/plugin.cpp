#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <exception>

#include "base/text.h"
#include "fairlead/transport.h"
#include "rail.h"
#include "transport/reason.h"

namespace fairlead::shm {
namespace {

Rail& rail_of(fairlead_rail* rail) { return *reinterpret_cast<Rail*>(rail); }
Connection& connection_of(fairlead_connection* connection) { return *reinterpret_cast<Connection*>(connection); }

std::uint32_t devices(fairlead_reason* why) noexcept {
  if (access(kFolder, W_OK | X_OK) == 0) return 1;
  give_reason(why, concat("cannot write to ", kFolder, ": ", std::strerror(errno)));
  return 0;
}

fairlead_rail* open(const fairlead_job* job, std::uint32_t, const fairlead_events* events, fairlead_rail_info* info,
                    fairlead_reason* why) noexcept {
  info->device = kFolder;
  info->max_fragment = Rail::kMaxFragment;
  info->readable_kinds = 1 << FAIRLEAD_MEMORY_HOST | 1 << FAIRLEAD_MEMORY_CXL;
  info->latency_seconds = 0.2e-6;
  info->bytes_per_second = 10e9;
  info->read_latency_seconds = 1e-6;
  info->read_bytes_per_second = 6e9;
  try {
    return reinterpret_cast<fairlead_rail*>(new Rail(*job, *events));
  } catch (const std::exception& error) {
    give_reason(why, error.what());
    return nullptr;
  }
}

fairlead_connection* connect(fairlead_rail* rail, std::int32_t peer, const void*, std::size_t) noexcept {
  return reinterpret_cast<fairlead_connection*>(rail_of(rail).connect(peer));
}

void* reserve(fairlead_connection* handle, std::size_t bytes) noexcept {
  Connection& connection = connection_of(handle);
  return connection.rail->reserve(connection, bytes);
}

void commit(fairlead_connection* handle, std::size_t bytes) noexcept {
  Connection& connection = connection_of(handle);
  connection.rail->commit(connection, bytes);
}

int expose(fairlead_rail* rail, const void* data, std::size_t bytes, fairlead_memory_kind,
           fairlead_exposure* exposure) noexcept {
  Key& key = rail_of(rail).keys().take();
  key = {reinterpret_cast<std::uintptr_t>(data), bytes};
  *exposure = {&key, &key, sizeof key};
  return 1;
}

void read(fairlead_connection* handle, const void* key_data, std::size_t key_bytes, std::size_t offset, void* into,
          std::size_t bytes, fairlead_memory_kind, void* token) noexcept {
  Connection& connection = connection_of(handle);
  Key key{};
  if (key_bytes == sizeof key) std::memcpy(&key, key_data, sizeof key);
  const bool covered = offset <= key.bytes && bytes <= key.bytes - offset;
  connection.rail->start(
      {&connection, covered ? std::optional(key.address + offset) : std::nullopt, into, bytes, token});
}

constexpr fairlead_transport kTable = {
    .size = sizeof(fairlead_transport),
    .flags = FAIRLEAD_MEETS_ON_NODE,
    .devices = devices,
    .open = open,
    .close = [](fairlead_rail* rail) noexcept { delete &rail_of(rail); },
    .connect = connect,
    .reserve = reserve,
    .commit = commit,
    .poll = [](fairlead_rail* rail) noexcept { return rail_of(rail).poll(); },
    .expose = expose,
    .withdraw = [](fairlead_rail* rail,
                   void* key) noexcept { rail_of(rail).keys().give_back(*static_cast<Key*>(key)); },
    .read = read,
    .device_name = nullptr,
    .disconnect = nullptr,
    .configure = nullptr,
    .meet_gpu = nullptr,
};

constexpr fairlead_plugin kPlugin = {sizeof(fairlead_plugin), FAIRLEAD_PLUGIN_TRANSPORT, "shm",
                                     "shared memory between the ranks of a node", &kTable};

}  // namespace
}  // namespace fairlead::shm

const fairlead_plugin* fairlead_plugin_entry() { return &fairlead::shm::kPlugin; }
