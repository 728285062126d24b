#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <exception>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "fairlead/transport.h"
#include "label.h"
#include "rail.h"
#include "transport/reason.h"

namespace fairlead::cxl {
namespace {

constexpr const char* kPathSetting = "FAIRLEAD_CXL_PATH";

/// For `devices`, which has no job to ask. A caller that does not `configure` has its settings in the environment.
std::optional<std::string> configured_path;

Rail& rail_of(fairlead_rail* rail) { return *reinterpret_cast<Rail*>(rail); }
Connection& connection_of(fairlead_connection* connection) { return *reinterpret_cast<Connection*>(connection); }
std::string text_of(const char* setting) { return setting == nullptr ? "" : setting; }

int configure(void* context, const char* (*setting)(void*, const char*)) noexcept {
  return configured_path.emplace(text_of(setting(context, kPathSetting))).empty() ? 0 : 1;
}

std::uint32_t devices(fairlead_reason* why) noexcept {
  try {
    if (const std::string path = configured_path.value_or(text_of(std::getenv(kPathSetting))); !path.empty()) {
      read_label(Pool(path, Pool::Access::kWrite));
    } else if (labelled_devices().empty()) {
      throw Error("no DAX device carries Fairlead's label, and ", kPathSetting, " names no pool");
    }
    return 1;
  } catch (const std::exception& error) {
    give_reason(why, error.what());
    return 0;
  }
}

/// A job takes one pool, and leaves a device's other partitions to other jobs. Null if there is none.
std::unique_ptr<Rail> take_a_pool(const fairlead_job& job, const fairlead_events& events) {
  if (const std::string path = text_of(job.setting(job.context, kPathSetting)); !path.empty()) {
    return std::make_unique<Rail>(path, job, events);
  }
  std::vector<std::string> paths = labelled_devices();
  std::stable_partition(paths.begin(), paths.end(), [&](const std::string& path) {
    const auto owner = Lease::owner_of(Pool(path, Pool::Access::kRead));
    return owner && owner->epoch == job.key;
  });
  for (const std::string& path : paths) {
    try {
      return std::make_unique<Rail>(path, job, events);
    } catch (const Error&) {
      if (&path == &paths.back()) throw;
    }
  }
  return nullptr;
}

fairlead_rail* open(const fairlead_job* job, std::uint32_t, const fairlead_events* events, fairlead_rail_info* info,
                    fairlead_reason* why) noexcept {
  try {
    std::unique_ptr<Rail> rail = take_a_pool(*job, *events);
    if (!rail) return nullptr;
    info->device = rail->path().c_str();
    info->address = &rail->address();
    info->address_bytes = sizeof rail->address();
    info->max_fragment = kMaxFragment;
    // Between a host's usual paths and RDMA, until it is measured.
    info->latency_seconds = 1.5e-6;
    info->bytes_per_second = 4e9;
    return reinterpret_cast<fairlead_rail*>(rail.release());
  } catch (const std::exception& error) {
    give_reason(why, error.what());
    return nullptr;
  }
}

fairlead_connection* connect(fairlead_rail* rail, std::int32_t peer, const void* address, std::size_t bytes) noexcept {
  std::uint64_t nonce = 0;
  if (bytes == sizeof nonce) std::memcpy(&nonce, address, sizeof nonce);
  return reinterpret_cast<fairlead_connection*>(rail_of(rail).connect(peer, nonce));
}

void* reserve(fairlead_connection* handle, std::size_t bytes) noexcept {
  Connection& connection = connection_of(handle);
  return connection.rail->reserve(connection, bytes);
}

void commit(fairlead_connection* handle, std::size_t bytes) noexcept {
  Connection& connection = connection_of(handle);
  connection.rail->commit(connection, bytes);
}

void disconnect(fairlead_connection* handle) noexcept {
  Connection& connection = connection_of(handle);
  connection.rail->disconnect(connection);
}

constexpr fairlead_transport kTable = {
    .size = sizeof(fairlead_transport),
    .flags = 0,
    .devices = devices,
    .open = open,
    .close = [](fairlead_rail* rail) noexcept { delete &rail_of(rail); },
    .connect = connect,
    .reserve = reserve,
    .commit = commit,
    .poll = [](fairlead_rail* rail) noexcept { return rail_of(rail).poll(); },
    .expose = nullptr,
    .withdraw = nullptr,
    .read = nullptr,
    .device_name = nullptr,
    .disconnect = disconnect,
    .configure = configure,
    .meet_gpu = nullptr,
};

constexpr fairlead_plugin kPlugin = {sizeof(fairlead_plugin), FAIRLEAD_PLUGIN_TRANSPORT, "cxl",
                                     "a memory pool that hosts share", &kTable};

}  // namespace
}  // namespace fairlead::cxl

const fairlead_plugin* fairlead_plugin_entry() { return &fairlead::cxl::kPlugin; }
