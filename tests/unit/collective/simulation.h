#pragma once

#include <array>
#include <cstddef>
#include <span>
#include <vector>

#include "collective/schedule.h"
#include "unit/collective/call.h"
#include "unit/collective/terms.h"

namespace fairlead::collective {

/// A byte of symbolic memory.
struct Cell {
  Term term = Terms::kGarbage;
  std::int32_t offset = 0;  ///< Where it came from, in the input of each contributor.
  // The latest rounds in which transfers were using it.
  std::uint16_t read_in = 0;
  std::uint16_t written_in = 0;
};

/// Runs all members' schedules on symbols, with every send waiting for its receive. Throws Error on a deadlock, a
/// race with a transfer, a range out of bounds, a write to an input, or a message of the wrong size.
class Simulation {
 public:
  struct Member {
    Schedule schedule;
    std::array<std::vector<Cell>, 3> areas;
    std::array<Sizes, 2> block_offsets;  ///< In the input and the output.
    bool may_write_output = true;
    std::vector<std::uint64_t> heard_from;  ///< For a barrier, a bit for each member whose start this one follows.

    std::size_t next = 0;
    int pending = 0;
    std::uint16_t round = 0;

    std::vector<Cell>& area(Area which) { return areas[static_cast<std::size_t>(which)]; }
  };

  Simulation(std::vector<Member>& members, Terms& terms);
  void run();

  std::size_t bytes_sent(int from, int to) const { return pairs_[from * members_.size() + to].bytes; }

 private:
  struct Posted {
    const Step* step;
    int next = -1;
  };
  /// Unmatched transfers between two members: all sends, or all receives.
  struct Pair {
    int oldest = -1;
    std::uint32_t bytes = 0;
  };
  enum class Use { kRead, kWrite };

  static std::span<Cell> cells(Member& member, const Range& range);
  static std::span<Cell> use(Member& member, const Range& range, Use use);
  void start_round(int index);
  void post(int index, const Step& step);
  void deliver(int from, const Step& send, int to, const Step& receive);
  void work(Member& member, const Step& step);
  void join(const Cell& left, const Cell& right, Cell& out);
  static void sum_exactly(std::span<const Cell> arrays, std::span<Cell> out);

  std::vector<Member>& members_;
  Terms& terms_;
  std::vector<Pair> pairs_;
  std::vector<Posted> posted_;
  std::vector<int> ready_;
  std::vector<std::vector<std::uint64_t>> heard_at_round_start_;
};

}  // namespace fairlead::collective
