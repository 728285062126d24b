#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/clock.h"
#include "engine/envelope.h"
#include "engine/pipe.h"
#include "engine/slow_memory.h"
#include "fairlead/memory.h"
#include "fairlead/transport.h"
#include "select/selector.h"
#include "transport/knocker.h"

namespace fairlead {

/// A transport that this rank is to open.
struct TransportUse {
  std::string name;
  const fairlead_transport* table = nullptr;
  std::vector<std::int32_t> node_members;  ///< As in fairlead_job.
};

/// The transport that declares staging as its work.
struct StagingUse {
  std::string transport;  ///< Empty if there is none: then no report names it, and no setting bars it.
  bool allowed = true;
};

/// Learns what a rank's waits are for. Times are Ticks.
class WaitWatcher {
 public:
  /// A message has come whose receive was posted already.
  virtual void on_awaited(int peer, std::uint64_t arrival) = 0;
  /// A direct read has ended. It may have kept the rank from hearing other peers.
  virtual void on_read_done() = 0;

 protected:
  ~WaitWatcher() = default;
};

/// What the numbers of an envelope stand for.
struct Correspondent {
  std::string communicator = "its communicator";
  int world_rank = -1;  ///< Of the source, if that is known.
};

/// All that an engine needs from outside. What it points to outlives the engine.
struct EngineConfig {
  int rank = 0;
  std::vector<std::int32_t> node_of;  ///< For each world rank, an id that the ranks of its node share.
  std::uint64_t job_key = 0;
  Pipe* pipe = nullptr;
  std::vector<TransportUse> transports;
  const fairlead_memory* memory = nullptr;  ///< Null if all memory is the host's.
  StagingUse staging{};
  std::shared_ptr<SlowMemory> slow_memory{};  ///< Null if no NUMA node is memory only.
  const Selector* selector = nullptr;
  /// Once unexpected messages take more than this, their senders are asked to send only envelopes.
  std::size_t unexpected_budget = std::size_t{64} << 20;
  std::function<const char*(const char* name)> setting = [](const char*) { return nullptr; };
  std::function<bool(std::string_view device)> allows_device = [](std::string_view) { return true; };
  std::function<std::unique_ptr<Knocker>()> make_knocker{};  ///< Empty if silent nodes cannot be asked.
  std::function<void()> on_node_cut_off = [] {};             ///< Runs just before the job ends for that reason.
  bool learns = false;  ///< Whether this rank times some of its large sends, and routes by what it finds.
  std::function<Clock::time_point()> clock = [] { return Clock::now(); };
  bool counts_traffic = true;
  WaitWatcher* watcher = nullptr;
  bool verifies = false;  ///< The same on every rank.
  Seconds hang_time{};    ///< Zero if hangs go unremarked.
  std::function<Correspondent(const Envelope&)> identify = [](const Envelope&) { return Correspondent{}; };

  int ranks() const { return static_cast<int>(node_of.size()); }
  bool on_node(int peer) const { return node_of[peer] == node_of[rank]; }
  bool is_one_node() const { return std::ranges::count(node_of, node_of[rank]) == ranks(); }
};

}  // namespace fairlead
