#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "cuda/peer/copier.h"
#include "cuda/peer/exports.h"
#include "cuda/peer/imports.h"
#include "cuda/peer/inventory.h"
#include "fairlead/transport.h"

namespace fairlead::cuda {

/// A rail on which a GPU reads another process's GPU memory by its handle. It carries no fragments, and makes no call
/// of the driver until it is given GPU memory.
class PeerRail {
 public:
  enum class Scope : char { kOnNode = 'n', kOffNode = 'f' };

  struct Exposure {
    Key key;
    Context context;
    std::shared_ptr<const Mapping> copy;  ///< Where the bytes are, if the program's buffer has no handle.
  };
  struct Read {
    std::int32_t peer;
    Key key;
    Place place;  ///< Of `into`.
    CUdeviceptr into;
    std::size_t offset;
    std::size_t bytes;
    void* token;
  };

  /// Whether the job has a peer for such a rail.
  static bool is_needed(const fairlead_job& job, Scope scope) {
    return scope == Scope::kOnNode ? job.node_size > 1 : job.node_size < job.ranks;
  }

  /// All of a transport's table but `devices` and `open`.
  static fairlead_transport table();

  PeerRail(const PeerRail&) = delete;
  PeerRail& operator=(const PeerRail&) = delete;
  virtual ~PeerRail() = default;

 protected:
  /// Gives `info` the address and the kinds.
  PeerRail(const fairlead_job& job, const fairlead_events& events, Scope scope, fairlead_rail_info& info);

  /// These two throw Error, or return false, for what this rail cannot do.
  virtual bool share(Exposure& exposure, const Place& place, const void* data) = 0;
  virtual void start(const Read& read) = 0;
  /// The link that this rail takes from that GPU, if anything tells. Throws Error.
  virtual std::optional<topology::LinkType> link_of(const Place& place) = 0;
  virtual void stop_sharing(const Exposure& /*exposure*/) {}
  virtual int advance() { return 0; }

  /// Points the key at `data`. False if no one handle covers it.
  bool share_in_place(Key& key, const Place& place, const void* data);
  /// Throws Error, and then `done` is never called.
  void copy_directly(const Read& read, Copier::Done done);
  void copy_directly(const Read& read);
  /// `error` is empty if it has succeeded. The engine hears of it at the end of a poll.
  void end(void* token, std::string error) { ended_.emplace_back(token, std::move(error)); }
  void warn_once(const std::string& text);
  /// For a handle that would not open.
  void warn_of(const DriverError& error, const Read& read, const Pair& pair);

  const fairlead_job& job() const { return job_; }
  Scope scope() const { return scope_; }
  Inventory& inventory() { return inventory_; }
  Copier& copier() { return copier_; }

 private:
  struct Connection {
    PeerRail* rail;
    std::int32_t peer;
  };

  Connection* connect(std::int32_t peer, const void* address, std::size_t bytes);
  Exposure* expose(const void* data, std::size_t bytes);
  void withdraw(Exposure& exposure);
  void read(std::int32_t peer, const void* key, std::size_t key_bytes, std::size_t offset, void* into,
            std::size_t bytes, void* token);
  int poll();
  void meet_gpu(const void* address, fairlead_rail_info& info);

  const fairlead_job& job_;
  const fairlead_events& events_;
  Scope scope_;
  std::int32_t pid_;
  Inventory inventory_;
  Exports exports_;
  Imports imports_;
  std::map<std::int32_t, Connection> connections_;
  std::map<std::uint64_t, Exposure> exposures_;
  std::uint64_t last_serial_ = 0;
  std::vector<std::pair<void*, std::string>> ended_;
  bool has_ended_a_message_ = false;
  bool has_warned_ = false;
  Copier copier_;  ///< Last, so that its copies end before their memory goes.
};

/// For `devices`: 0 and the reason if there is no driver. It does not initialise the driver.
std::uint32_t if_driver(std::uint32_t devices, fairlead_reason* why) noexcept;

inline fairlead_rail* handle_of(PeerRail* rail) { return reinterpret_cast<fairlead_rail*>(rail); }

}  // namespace fairlead::cuda
