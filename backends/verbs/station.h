#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "completions.h"
#include "path.h"
#include "registry.h"
#include "slots.h"

namespace fairlead::verbs {

class Link;

struct EndedRead {
  void* token;
  std::string error;  ///< Empty if it succeeded.
};

/// What the links of one rail share.
struct Station {
  Station(const Port& its_port, const fairlead_job& its_job, const fairlead_events& its_events);

  /// The most that this port agrees to.
  Terms best_terms() const;
  /// Pins at most `window` slots, and fewer if memory is short. Throws if there are not even the least.
  std::unique_ptr<Slots> pin_slots(std::uint32_t window);
  /// Null if the memory cannot be pinned.
  Registry::Lease pin_for_peers(const void* data, std::size_t bytes, fairlead_memory_kind kind);
  Registry::Lease pin_for_landing(void* data, std::size_t bytes, fairlead_memory_kind kind);
  /// After one of those two has failed, and errno says how. Returns why, and warns if `ulimit -l` is the cause.
  std::string explain_unpinned(fairlead_memory_kind kind) const;

  const Port& port;
  const fairlead_job& job;
  const fairlead_events& events;
  const Path path;
  const std::uint64_t identity;
  const Channel channel;
  const ProtectionDomain domain;
  const std::size_t pinnable;
  const GpuPins gpu_pins;
  Registry registry;
  Completions completions;

  std::unordered_map<std::uint64_t, Link*> links;  ///< By serial.
  std::uint64_t serials = 0;
  std::vector<CmId> silenced;          ///< Of links that are gone. Destroying one sends a message.
  std::vector<EndedRead> ended_reads;  ///< Until they are reported.
  bool needs_tending = false;          ///< Something has ended, and should not wait for the next tick.

 private:
  std::string shortage() const;
  void warn_of_shortage() const;
};

}  // namespace fairlead::verbs
