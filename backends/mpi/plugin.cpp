#include <cstddef>
#include <cstring>
#include <new>

#include "fairlead/transport.h"
#include "rail.h"
#include "transport/reason.h"

namespace fairlead::mpi {
namespace {

std::uint32_t readable_kinds(const fairlead_pipe& pipe) {
  const bool takes_gpus = pipe.size > offsetof(fairlead_pipe, takes_gpu_memory) && pipe.takes_gpu_memory != 0;
  return 1 << FAIRLEAD_MEMORY_HOST | 1 << FAIRLEAD_MEMORY_CXL | (takes_gpus ? 1 << FAIRLEAD_MEMORY_GPU : 0);
}

Rail& self(fairlead_rail* rail) { return *reinterpret_cast<Rail*>(rail); }
Connection& self(fairlead_connection* connection) { return *reinterpret_cast<Connection*>(connection); }

fairlead_rail* open(const fairlead_job* job, std::uint32_t, const fairlead_events* events, fairlead_rail_info* info,
                    fairlead_reason* why) noexcept {
  if (job->pipe == nullptr) {
    give_reason(why, "the job has no pipe to the host MPI");
    return nullptr;
  }
  info->device = "host";
  info->max_fragment = kMaxFragment;
  info->readable_kinds = readable_kinds(*job->pipe);
  // The host's wire is unknown. These are low enough that a transport made for the wire wins until both are measured.
  info->latency_seconds = 2e-6;
  info->bytes_per_second = 3e9;
  info->read_latency_seconds = 4 * info->latency_seconds;  // The request, the host's own handshake, and the data.
  info->read_bytes_per_second = 4e9;
  try {
    return reinterpret_cast<fairlead_rail*>(new Rail(*job->pipe, *events));
  } catch (const std::bad_alloc&) {
    give_reason(why, "there is no memory for its buffers");
    return nullptr;
  }
}

fairlead_connection* connect(fairlead_rail* rail, std::int32_t peer, const void*, std::size_t) noexcept {
  return reinterpret_cast<fairlead_connection*>(&self(rail).connection_to(peer));
}

int expose(fairlead_rail* rail, const void* data, std::size_t bytes, fairlead_memory_kind kind,
           fairlead_exposure* exposure) noexcept {
  if ((readable_kinds(self(rail).pipe()) >> kind & 1) == 0) return 0;
  *exposure = self(rail).exposures().add(data, bytes);
  return 1;
}

void read(fairlead_connection* connection, const void* key_data, std::size_t key_bytes, std::size_t offset, void* into,
          std::size_t bytes, fairlead_memory_kind, void* token) noexcept {
  Key key;  // As it is, the peer refuses it.
  if (key_bytes == sizeof key) std::memcpy(&key, key_data, sizeof key);
  self(connection).read(key, offset, static_cast<std::byte*>(into), bytes, token);
}

constexpr fairlead_transport kTable = {
    .size = sizeof(fairlead_transport),
    .flags = FAIRLEAD_USES_PIPE,
    .devices = [](fairlead_reason*) { return 1U; },
    .open = open,
    .close = [](fairlead_rail* rail) noexcept { delete &self(rail); },
    .connect = connect,
    .reserve = [](fairlead_connection* to, std::size_t bytes) noexcept { return self(to).reserve(bytes); },
    .commit = [](fairlead_connection* to, std::size_t bytes) noexcept { self(to).commit(bytes); },
    .poll = [](fairlead_rail* rail) noexcept { return self(rail).poll(); },
    .expose = expose,
    .withdraw = [](fairlead_rail* rail, void* handle) noexcept { self(rail).exposures().remove(handle); },
    .read = read,
    .device_name = nullptr,
    .disconnect = nullptr,
    .configure = nullptr,
    .meet_gpu = nullptr,
};

}  // namespace
}  // namespace fairlead::mpi

const fairlead_plugin* fairlead_plugin_entry() {
  static constexpr fairlead_plugin kPlugin = {sizeof(fairlead_plugin), FAIRLEAD_PLUGIN_TRANSPORT, "mpi",
                                              "the host MPI's own paths, to any peer", &fairlead::mpi::kTable};
  return &kPlugin;
}
