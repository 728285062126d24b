#include <algorithm>
#include <exception>
#include <map>

#include "cuda/peer/rail.h"
#include "relay.h"
#include "topology/pci_seat.h"
#include "transport/reason.h"

namespace fairlead::pcie {
namespace {

/// Reads between GPUs under one PCIe switch. Staging for other transports is the memory plugin's work.
class Rail final : public cuda::PeerRail {
 public:
  Rail(const fairlead_job& job, const fairlead_events& events, fairlead_rail_info& info)
      : PeerRail(job, events, Scope::kOnNode, info), sender_(bays()) {}

 private:
  std::size_t bays() const { return static_cast<std::size_t>(job().node_size); }

  bool share(Exposure& exposure, const cuda::Place& place, const void* data) override {
    if (!share_in_place(exposure.key, place, data)) return false;
    sender_.offer(exposure);
    return true;
  }

  void stop_sharing(const Exposure& exposure) override { sender_.withdraw(exposure); }

  std::optional<topology::LinkType> link_of(const cuda::Place& place) override {
    const auto seat = topology::PciSeat::of(cuda::sysfs_device_of(place.pointer.ordinal).c_str());
    return seat ? seat->uplink() : std::nullopt;
  }

  void start(const Read& read) override {
    const cuda::Pair& pair = inventory().pair(read.place, read.key.gpu);
    if (pair.is_one_gpu) return relay(read, pair);
    // Through a CPU, and above all between two, peer-to-peer copies are slower than staging.
    if (pair.shares_pcie_switch != true) throw Error("the two GPUs are not known to be under one PCIe switch");
    if (pair.has_peer_access == false) throw Error("the driver allows the two GPUs no peer access");
    if (pair.has_nvlink == true) return relay(read, pair);
    try {
      copy_directly(read);
    } catch (const cuda::DriverError& error) {
      warn_of(error, read, pair);
      throw;
    }
  }

  void relay(const Read& read, const cuda::Pair& pair) {
    if (!pair.is_visible) throw Error("the sender's GPU is hidden");
    auto found = readers_.find(read.peer);
    if (found == readers_.end()) {
      const std::int32_t* members = job().node_members;
      const auto bay = static_cast<std::size_t>(std::find(members, members + bays(), job().rank) - members);
      RelayReader::Outlet outlet{
          [this](const Read& part, cuda::Copier::Done done) { copy_directly(part, std::move(done)); },
          [this](void* token, std::string error) { end(token, std::move(error)); }};
      found = readers_.try_emplace(read.peer, bays(), bay, read.key, std::move(outlet)).first;
    }
    found->second.start(read);
  }

  int advance() override {
    int events = sender_.poll();
    for (auto& [peer, reader] : readers_) events += reader.poll();
    return events;
  }

  RelaySender sender_;
  std::map<std::int32_t, RelayReader> readers_;
};

fairlead_rail* open(const fairlead_job* job, std::uint32_t, const fairlead_events* events, fairlead_rail_info* info,
                    fairlead_reason* why) noexcept {
  give_reason(why, "");
  if (!Rail::is_needed(*job, Rail::Scope::kOnNode)) return nullptr;
  info->device = "peer-to-peer";
  info->wire = "pcie";
  // PCIe 4 x16, until there is a GPU to ask. Asking now would cost a program that has no use for it.
  info->latency_seconds = 1e-6;
  info->read_latency_seconds = 5e-6;
  info->bytes_per_second = info->read_bytes_per_second = 24e9;
  try {
    return cuda::handle_of(new Rail(*job, *events, *info));
  } catch (const std::exception& error) {
    give_reason(why, error.what());
    return nullptr;
  }
}

fairlead_transport make_table() noexcept {
  fairlead_transport table = cuda::PeerRail::table();
  table.devices = [](fairlead_reason* why) noexcept { return cuda::if_driver(1, why); };
  table.open = open;
  return table;
}

const fairlead_transport kTable = make_table();
constexpr fairlead_plugin kPlugin = {sizeof(fairlead_plugin), FAIRLEAD_PLUGIN_TRANSPORT, "pcie",
                                     "copies between GPUs under one PCIe switch", &kTable};

}  // namespace
}  // namespace fairlead::pcie

const fairlead_plugin* fairlead_plugin_entry() { return &fairlead::pcie::kPlugin; }
