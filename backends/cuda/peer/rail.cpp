#include "cuda/peer/rail.h"

#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <span>

#include "transport/reason.h"

namespace fairlead::cuda {
namespace {

PeerRail& rail_of(fairlead_rail* rail) { return *reinterpret_cast<PeerRail*>(rail); }

}  // namespace

PeerRail::PeerRail(const fairlead_job& job, const fairlead_events& events, Scope scope, fairlead_rail_info& info)
    : job_(job), events_(events), scope_(scope), pid_(getpid()), exports_(scope == Scope::kOnNode) {
  info.address = &scope_;
  info.address_bytes = sizeof scope_;
  info.readable_kinds = 1 << FAIRLEAD_MEMORY_GPU;
}

PeerRail::Connection* PeerRail::connect(std::int32_t peer, const void* address, std::size_t bytes) {
  const bool on_node = std::ranges::binary_search(std::span(job_.node_members, job_.node_size), peer);
  const bool is_alike = bytes == sizeof scope_ && std::memcmp(address, &scope_, bytes) == 0;
  if (!is_alike || on_node != (scope_ == Scope::kOnNode)) return nullptr;
  return &(connections_[peer] = {this, peer});
}

bool PeerRail::share_in_place(Key& key, const Place& place, const void* data) {
  if (place.pointer.managed != 0) return false;
  key.allocation = exports_.find(place, data);
  key.address = device_pointer(data);
  key.live = exports_.live();
  return key.allocation.handle_type != HandleType::kNone && key.allocation.holds(key.address, key.bytes);
}

PeerRail::Exposure* PeerRail::expose(const void* data, std::size_t bytes) {
  try {
    const Place place = inventory_.place_of(data);
    Exposure exposure{{}, place.context, nullptr};
    exposure.key.bytes = bytes;
    exposure.key.gpu = place.gpu;
    exposure.key.serial = ++last_serial_;
    exposure.key.pid = pid_;
    return share(exposure, place, data) ? &(exposures_[last_serial_] = std::move(exposure)) : nullptr;
  } catch (const std::exception&) {
    return nullptr;  // The engine stages it, and says so if that fails too.
  }
}

void PeerRail::withdraw(Exposure& exposure) {
  stop_sharing(exposure);
  exposures_.erase(std::uint64_t{exposure.key.serial});
}

void PeerRail::read(std::int32_t peer, const void* key_data, std::size_t key_bytes, std::size_t offset, void* into,
                    std::size_t bytes, void* token) {
  try {
    Key key;
    if (key_bytes != sizeof key) throw Error("the key is not one of this transport's");
    std::memcpy(&key, key_data, sizeof key);
    if (offset > key.bytes || bytes > key.bytes - offset) throw Error("the read lies outside what is exposed");
    start({peer, key, inventory_.place_of(into), device_pointer(into), offset, bytes, token});
  } catch (const std::exception& error) {
    end(token, error.what());
  }
}

void PeerRail::copy_directly(const Read& read, Copier::Done done) {
  const Allocation& theirs = read.key.allocation;
  if (!theirs.holds(read.key.address, read.key.bytes)) throw Error("the key names no memory");
  // A process cannot open its own handles, and has no need to.
  const auto mapping = theirs.process == this_process() ? nullptr : imports_.open(read.place, read.key);
  const CUdeviceptr from = (mapping ? mapping->base() : theirs.base) + (read.key.address - theirs.base) + read.offset;
  const bool is_last = read.offset + read.bytes == read.key.bytes;
  copier_.start(read.place.context, static_cast<unsigned>(read.peer), read.into, from, read.bytes,
                [this, mapping, is_last, done = std::move(done)](CUresult result) {
                  has_ended_a_message_ |= is_last;
                  done(result);
                });
}

void PeerRail::copy_directly(const Read& read) {
  copy_directly(read, [this, token = read.token](CUresult result) {
    end(token, result == CUDA_SUCCESS ? "" : "the copy gave " + describe(result));
  });
}

void PeerRail::warn_once(const std::string& text) {
  if (!std::exchange(has_warned_, true)) job_.warn(job_.context, text.c_str());
}

void PeerRail::warn_of(const DriverError& error, const Read& read, const Pair& pair) {
  const char* cure = pair.is_visible ? "In containers, the ranks of a node must share their IPC and PID namespaces."
                                     : "Its GPU is hidden from this rank. Let every rank see all of the job's GPUs on "
                                       "its node: with Slurm, ask for --gpus-per-node, or add --gpu-bind=none or "
                                       "--gres-flags=allow-task-sharing, and choose the GPU in the program.";
  warn_once(concat("cannot open the GPU memory of rank ", read.peer, " (", error.what(),
                   "); staging through host memory instead, which is slower. ", cure));
}

int PeerRail::poll() {
  const int events = copier_.poll() + advance();
  imports_.close_idle();
  if (ended_.empty()) return events;
  // A sender may free its buffer as soon as it hears. But after an earlier piece, the handler reads on in it.
  if (std::exchange(has_ended_a_message_, false)) imports_.tidy();
  for (const auto& [token, error] : std::exchange(ended_, {})) {
    events_.read_done(events_.context, token, error.empty() ? nullptr : error.c_str());
  }
  imports_.tidy();
  return events + 1;
}

void PeerRail::meet_gpu(const void* address, fairlead_rail_info& info) {
  try {
    const std::optional<topology::LinkType> link = link_of(inventory_.place_of(address));
    if (link) info.bytes_per_second = info.read_bytes_per_second = link->bytes_per_second();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the starting costs hold.
  }
}

fairlead_transport PeerRail::table() {
  fairlead_transport table{};
  table.size = sizeof table;
  table.close = [](fairlead_rail* rail) noexcept { delete &rail_of(rail); };
  table.connect = [](fairlead_rail* rail, std::int32_t peer, const void* address, std::size_t bytes) noexcept {
    return reinterpret_cast<fairlead_connection*>(rail_of(rail).connect(peer, address, bytes));
  };
  table.poll = [](fairlead_rail* rail) noexcept { return rail_of(rail).poll(); };
  table.expose = [](fairlead_rail* rail, const void* data, std::size_t bytes, fairlead_memory_kind kind,
                    fairlead_exposure* result) noexcept {
    Exposure* exposure = kind == FAIRLEAD_MEMORY_GPU ? rail_of(rail).expose(data, bytes) : nullptr;
    if (exposure == nullptr) return 0;
    *result = {exposure, &exposure->key, sizeof exposure->key};
    return 1;
  };
  table.withdraw = [](fairlead_rail* rail, void* exposure) noexcept {
    rail_of(rail).withdraw(*static_cast<Exposure*>(exposure));
  };
  table.read = [](fairlead_connection* handle, const void* key, std::size_t key_bytes, std::size_t offset, void* into,
                  std::size_t bytes, fairlead_memory_kind, void* token) noexcept {
    const Connection& connection = *reinterpret_cast<Connection*>(handle);
    connection.rail->read(connection.peer, key, key_bytes, offset, into, bytes, token);
  };
  table.meet_gpu = [](fairlead_rail* rail, const void* address, fairlead_rail_info* info) noexcept {
    rail_of(rail).meet_gpu(address, *info);
  };
  return table;
}

std::uint32_t if_driver(std::uint32_t devices, fairlead_reason* why) noexcept {
  give_reason(why, driver().problem);
  return driver().problem.empty() ? devices : 0;
}

}  // namespace fairlead::cuda
