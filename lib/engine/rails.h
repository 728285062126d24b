#pragma once

#include <array>
#include <boost/container/static_vector.hpp>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "engine/config.h"
#include "engine/pipe.h"
#include "fairlead/transport.h"
#include "select/route.h"

namespace fairlead {

class Engine;
class MemoryPlugin;

/// One open device of a transport.
struct Rail {
  struct Count {
    std::uint64_t messages = 0;
    std::uint64_t bytes = 0;
  };

  fairlead_rail* handle = nullptr;
  fairlead_transport table{};  ///< A copy, with null for whatever an older plugin's table lacks.
  Engine* engine = nullptr;
  std::uint8_t index = 0;
  bool hot = false;   ///< Polled every time, not just now and then.
  bool used = false;  ///< Heated since the last `cool_unused`.
  std::array<Count, kProtocolNames.size()> sent{};

  std::string transport;
  std::uint32_t ordinal = 0;  ///< Which of the transport's devices.
  fairlead_rail_info info{};
  fairlead_job job{};
  fairlead_events events{};
  std::optional<PipeShare> pipe;
  const EngineConfig* config = nullptr;
  std::array<Count, kProtocolNames.size()> sent_staged{};  ///< Not among `sent`.
  const MemoryPlugin* memory = nullptr;

  Rail() = default;
  Rail(const Rail&) = delete;
  Rail& operator=(const Rail&) = delete;
  ~Rail() {
    if (handle != nullptr) table.close(handle);
  }

  bool node_only() const { return (table.flags & FAIRLEAD_MEETS_ON_NODE) != 0; }
  bool needs_address() const { return (table.flags & (FAIRLEAD_MEETS_ON_NODE | FAIRLEAD_USES_PIPE)) == 0; }
  bool can_read(fairlead_memory_kind kind) const { return (info.readable_kinds >> kind & 1) != 0; }
  bool carries() const { return info.max_fragment != 0; }
  /// Whether a job outlives its failure.
  bool is_guarded() const { return needs_address() && carries() && table.disconnect != nullptr; }
  /// Whether it is read by spread offers, and so can join a stripe.
  bool moves_pieces() const { return is_guarded() || !carries(); }
  const char* wire() const { return info.wire != nullptr ? info.wire : info.device; }
  Count& sent_by(Protocol protocol, bool staged = false) {
    return (staged ? sent_staged : sent)[static_cast<std::size_t>(protocol)];
  }
  std::string describe() const { return transport + " (" + info.device + ")"; }
};

/// This rank's rails. The first is the loopback, which reaches only the rank itself.
class Rails {
 public:
  static constexpr std::uint8_t kLoopback = 0;

  /// A device that will not open is left out with a warning. The `events` get the rail as their context.
  Rails(const EngineConfig& config, const MemoryPlugin& memory, Engine& engine, const fairlead_events& events);

  std::size_t size() const { return rails_.size(); }
  Rail& operator[](std::size_t index) const { return *rails_[index]; }

  void heat(Rail& rail) {
    if (rail.used) return;
    rail.used = true;
    if (!std::exchange(rail.hot, true)) hot_.push_back(&rail);
  }

  /// Leaves hot only the rails by which first messages are likely to come.
  void cool();
  /// Polling a network's rail can cost a system call, so one that nothing has heated since the last time goes cold.
  void cool_unused();

  int poll_hot() {
    int events = 0;
    // By index, as a handler may heat another rail.
    for (std::size_t i = 0; i < hot_.size(); ++i) {  // NOLINT(modernize-loop-convert)
      events += hot_[i]->table.poll(hot_[i]->handle);
    }
    return events;
  }

  int poll_cold();

 private:
  void open(const TransportUse& use, std::uint32_t ordinal, Engine& engine, const fairlead_events& events);
  int claim_tags(const std::string& transport) const;

  const EngineConfig& config_;
  boost::container::static_vector<Rail*, FAIRLEAD_MAX_RAILS + 1> hot_;
  boost::container::static_vector<std::unique_ptr<Rail>, FAIRLEAD_MAX_RAILS + 1> rails_;
  const MemoryPlugin& memory_;
};

}  // namespace fairlead
