#pragma once

#include <algorithm>
#include <cstdint>

namespace fairlead {

/// Whether this rank lately computes behind its nonblocking sends to one peer. If so, the peer should read them at
/// once, and not first wait for a copy to stall.
class Absences {
 public:
  /// The peer had to read the rest of a copy. Each time in a row doubles the sends before a copy is tried again.
  void note_relief() { reads_left_ = streak_ = std::clamp<std::uint8_t>(2 * streak_, 1, kLongestStreak); }
  void note_whole_copy() { streak_ = 0; }

  /// Asked once for each send.
  bool expects_another() {
    if (reads_left_ == 0) return false;
    --reads_left_;
    return true;
  }

 private:
  static constexpr std::uint8_t kLongestStreak = 32;

  std::uint8_t streak_ = 0;
  std::uint8_t reads_left_ = 0;
};

}  // namespace fairlead
