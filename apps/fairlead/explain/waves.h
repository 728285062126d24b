#pragma once

#include <cstddef>
#include <functional>
#include <span>

#include "collective/catalog.h"

namespace fairlead::explain {

/// The members whose schedules are followed. An all-to-all among thousands has too many messages to follow them all,
/// so the first members stand for the rest. The last is followed too, as a ragged team gives it the most work.
class Sample {
 public:
  explicit Sample(int members);

  bool is_whole() const { return first_ == members_; }
  int first() const { return first_; }
  int slots() const { return is_whole() ? first_ : first_ + 1; }
  bool has(int member) const { return member < first_ || member == members_ - 1; }
  int slot_of(int member) const { return member < first_ ? member : first_; }
  int member_in(int slot) const { return slot < first_ ? slot : members_ - 1; }

 private:
  int members_;
  int first_;
};

struct Message {
  int from;
  int to;
  std::size_t bytes;
};

/// Messages that are under way together, and the longest local work beside them.
using WaveVisitor = std::function<void(std::span<const Message> messages, Seconds work)>;

/// Runs an algorithm's schedules in lockstep. A message goes once both ends have come to it; a member outside the
/// sample is always ready.
void for_each_wave(collective::Algorithm algorithm, const collective::Problem& problem, const Sample& sample,
                   const WaveVisitor& visit);

}  // namespace fairlead::explain
