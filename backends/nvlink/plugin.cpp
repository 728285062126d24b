#include <exception>

#include "bounce_buffers.h"
#include "cuda/peer/rail.h"
#include "transport/reason.h"

namespace fairlead::nvlink {
namespace {

using cuda::HandleType;
using Scope = cuda::PeerRail::Scope;

constexpr const char* kImexCure = "Start nvidia-imex, and give the job a channel in /dev/nvidia-caps-imex-channels.";

class Rail final : public cuda::PeerRail {
 public:
  Rail(const fairlead_job& job, const fairlead_events& events, Scope scope, fairlead_rail_info& info)
      : PeerRail(job, events, scope, info),
        bounces_(scope == Scope::kOnNode ? HandleType::kIpc : HandleType::kFabric) {}

 private:
  bool share(Exposure& exposure, const cuda::Place& place, const void* data) override {
    if (scope() == Scope::kOffNode) {
      // A key without a domain fails to be read, which is how the engine learns to stop offering.
      if (lacks_imex_ || !inventory().domain_of(place).exists()) return true;
      exposure.key.domain = inventory().domain_of(place);
    }
    if (share_in_place(exposure.key, place, data)) return true;
    if (place.pointer.managed != 0) return false;  // Its pages may well be in host memory.
    try {
      return share_a_copy(exposure, place, data);
    } catch (const cuda::DriverError& error) {
      if (scope() == Scope::kOnNode || error.result == CUDA_ERROR_OUT_OF_MEMORY) throw;
      warn_once(concat("going without NVLink between hosts: ", error.what(), ". ", kImexCure));
      lacks_imex_ = true;
      exposure.key.domain = {};
      return true;
    }
  }

  /// The key must be good at once, so this waits for one copy within the GPU.
  bool share_a_copy(Exposure& exposure, const cuda::Place& place, const void* data) {
    exposure.copy = bounces_.take(place, exposure.key.bytes);
    if (!exposure.copy) return false;
    copier().copy_now(place.context, exposure.copy->base(), cuda::device_pointer(data), exposure.key.bytes);
    const void* copy = cuda::pointer_to(exposure.copy->base());
    return share_in_place(exposure.key, {cuda::Pointer::at(copy), place.context, place.gpu}, copy);
  }

  std::optional<topology::LinkType> link_of(const cuda::Place& place) override { return inventory().nvlink_of(place); }

  void start(const Read& read) override { scope() == Scope::kOnNode ? start_on_node(read) : start_off_node(read); }

  void start_on_node(const Read& read) {
    const cuda::Pair& pair = inventory().pair(read.place, read.key.gpu);
    if (pair.has_nvlink == false || pair.has_peer_access == false) throw Error("no NVLink joins the two GPUs");
    try {
      copy_directly(read);
    } catch (const cuda::DriverError& error) {
      warn_of(error, read, pair);
      throw;
    }
  }

  void start_off_node(const Read& read) {
    if (!read.key.domain.exists() || read.key.domain != inventory().domain_of(read.place)) {
      throw Error("the two GPUs are not in one NVLink domain");
    }
    try {
      copy_directly(read);
    } catch (const cuda::DriverError& error) {
      warn_once(concat("going without NVLink from rank ", read.peer, ": ", error.what(), ". ", kImexCure));
      throw;
    }
  }

  BounceBuffers bounces_;
  bool lacks_imex_ = false;
};

// `expose` is not told the peer, and handles differ, so peers on and off the node have a rail each.
fairlead_rail* open(const fairlead_job* job, std::uint32_t device, const fairlead_events* events,
                    fairlead_rail_info* info, fairlead_reason* why) noexcept {
  const Scope scope = device == 0 ? Scope::kOnNode : Scope::kOffNode;
  give_reason(why, "");
  if (!Rail::is_needed(*job, scope)) return nullptr;
  info->device = scope == Scope::kOnNode ? "ipc" : "fabric";
  info->wire = "nvlink";
  // NVLink 3, until there is a GPU to ask. Asking now would cost a program that has no use for it.
  info->latency_seconds = 1e-6;
  info->read_latency_seconds = 2.4e-6;
  info->bytes_per_second = info->read_bytes_per_second = 240e9;
  try {
    return cuda::handle_of(new Rail(*job, *events, scope, *info));
  } catch (const std::exception& error) {
    give_reason(why, error.what());
    return nullptr;
  }
}

fairlead_transport make_table() noexcept {
  fairlead_transport table = cuda::PeerRail::table();
  table.devices = [](fairlead_reason* why) noexcept { return cuda::if_driver(2, why); };
  table.open = open;
  return table;
}

const fairlead_transport kTable = make_table();
constexpr fairlead_plugin kPlugin = {sizeof(fairlead_plugin), FAIRLEAD_PLUGIN_TRANSPORT, "nvlink",
                                     "copies between GPUs over NVLink, or within one GPU", &kTable};

}  // namespace
}  // namespace fairlead::nvlink

const fairlead_plugin* fairlead_plugin_entry() { return &fairlead::nvlink::kPlugin; }
