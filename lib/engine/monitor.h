#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/clock.h"
#include "engine/config.h"
#include "engine/courier.h"
#include "engine/directory.h"
#include "engine/herald.h"
#include "engine/rails.h"
#include "select/records.h"

namespace fairlead {

/// Judges the links to each peer: takes them into use once they answer, closes those that fail, tries them again, and
/// ends the job when none is left. Silence is failure only while the peer shows, by another rail, that it is polling.
///
/// Time is counted in ticks, which come only while this rank polls. So an hour of computing is one tick.
class Monitor {
 public:
  static constexpr Seconds kTick{0.1};

  Monitor(const EngineConfig& config, Rails& rails, Directory& directory, Courier& courier, Herald& herald)
      : config_(config), rails_(rails), directory_(directory), courier_(courier), herald_(herald) {}

  /// `arrived` counts this rank's fragments. Returns the number of links that changed.
  int sweep(std::uint64_t arrived);
  /// Whether sweeps are so far apart that ticks may come late.
  bool is_swept_seldom() const { return is_swept_seldom_; }
  /// The transport's word on a guarded rail. `rank` may be FAIRLEAD_ANY_PEER.
  void on_failure(std::uint8_t rail, int rank, const char* error);

  /// Does at once what the next two ticks would do for rails that have all just been heated, if that spares the polls
  /// of a watched link.
  void cool_early();

  /// Whether it is too early to tell which of the peer's links work.
  static bool is_proving(const Peer& peer) { return peer.bond != nullptr && peer.bond->proving_ticks != 0; }
  std::vector<Failover> failovers() const;

 private:
  void admit(Peer& peer);
  void heed_news(Peer& peer);
  void tick(std::uint64_t arrived);
  void cool_idle_rails();
  void tend(Peer& peer);
  void count_ticks(Peer& peer, std::uint8_t rail, bool doubts);
  void hold_round(Peer& peer, bool is_cut);
  void judge(Peer& peer, std::uint8_t rail);
  void close(Peer& peer, std::uint8_t rail);
  void reconnect(Peer& peer, std::uint8_t rail);
  void rearrange(Peer& peer);

  std::optional<std::string> why_cut(const Peer& peer);
  bool may_be_alive(const Peer& peer, std::uint8_t rail, bool is_cut) const;
  [[noreturn]] void give_up(const Peer& peer, const std::optional<std::string>& cut) const;

  const EngineConfig& config_;
  Rails& rails_;
  Directory& directory_;
  Courier& courier_;
  Herald& herald_;
  std::size_t admitted_ = 0;
  Clock::time_point last_sweep_;
  bool is_swept_seldom_ = false;
  Clock::time_point last_tick_;
  std::uint64_t ticks_ = 0;
  std::uint64_t arrived_ = 0;
  unsigned stalled_ticks_ = 0;
  int changes_ = 0;
};

}  // namespace fairlead
