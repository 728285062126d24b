#pragma once

#include <cstddef>
#include <cstdint>

#include "datatype/buffer.h"

namespace fairlead {

/// Copies payloads into one connection's fragments, through the cache or past it.
///
/// An ordinary store must first take its line from the last reader, which is slow if that core shares no cache with
/// this one. A streaming store need not, but leaves the reader to fetch from memory. Ranks may move between cores, so
/// now and then a fragment is written half in each way, and timed.
class FragmentWriter {
 public:
  /// A shorter copy is too brief to time.
  static constexpr std::size_t kLeastBytes = 4096;

  /// What it wrote is visible to other cores before any later store.
  void write(const Buffer& payload, std::size_t offset, std::byte* to, std::size_t bytes);

  /// Takes the times of a trial's two halves.
  void weigh(std::uint64_t cached, std::uint64_t streamed);
  bool streams() const { return leaning_ > 0; }

 private:
  void write_piece(std::byte* to, const std::byte* from, std::size_t bytes);
  void hold_trial(std::byte* to, const std::byte* from, std::size_t bytes);

  std::int8_t leaning_ = -1;
  std::uint8_t writes_to_trial_ = 0;
};

}  // namespace fairlead
