#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "engine/config.h"
#include "engine/directory.h"
#include "engine/matcher.h"
#include "engine/rails.h"

namespace fairlead {

/// Says what a rank waits for, once it has polled for `hang_time` with nothing to show for it.
class HangWatch {
 public:
  HangWatch(const EngineConfig& config, const Rails& rails, const Directory& directory, const Matcher& matcher)
      : config_(config), rails_(rails), directory_(directory), matcher_(matcher) {}

  /// Called all through a wait. `work` changes whenever a message moves.
  void look(std::uint64_t work);
  void note_probe(const Envelope& pattern, bool found) { probed_ = found ? std::nullopt : std::optional(pattern); }

 private:
  using Lines = std::vector<std::string>;

  std::string account() const;
  void add_wanted(Lines& lines, std::string_view verb, const Envelope& pattern) const;
  void add_transfers(Lines& lines, const Peer& peer) const;
  std::string describe_send(const Send& send) const;
  std::string describe_links(int rank) const;
  std::string describe_source(const Envelope& envelope) const;

  const EngineConfig& config_;
  const Rails& rails_;
  const Directory& directory_;
  const Matcher& matcher_;
  std::uint64_t work_ = 0;
  Clock::time_point last_look_ = config_.clock();
  Seconds waited_{};
  std::optional<Envelope> probed_;
};

}  // namespace fairlead
