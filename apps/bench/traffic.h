// The tests. Each function plays one round, and returns how many messages or calls that counts as.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <string_view>

#include "bench/contender.h"
#include "bench/memory.h"

namespace fairlead::bench {

struct Round {
  const Team& team;
  Contender& by;
  Memory& out;
  Memory& in;
  Extent message;
  bool touches = true;  ///< Whether the sender writes the data, and the receiver checks it.
  double value = 0;     ///< New for each round.

  int count() const { return static_cast<int>(message.count); }
  Extent part(std::size_t index) const { return {index * message.count, message.count}; }
  Extent parts(std::size_t count) const { return {0, count * message.count}; }

  void fill(Memory& memory, const Extent& extent, double with) const {
    if (touches) memory.fill(extent, with);
  }
  void expect(const Extent& extent, double wanted) const {
    if (touches) in.expect(extent, wanted);
  }
  void expect_everyones() const {
    for (int rank = 0; touches && rank < team.size; ++rank) in.expect(part(rank), value + rank);
  }
};

inline std::size_t ping_pong(const Round& round) {
  for (const int sender : {0, 1}) {
    if (round.team.rank == sender) {
      round.fill(round.out, round.message, round.value);
      round.by.send(round.out.at(0));
    } else {
      round.by.receive(round.in.at(0));
      round.expect(round.message, round.value);
    }
  }
  return 2;
}

/// A window of messages one way, and an empty one back.
inline std::size_t stream(const Round& round) {
  const std::size_t messages = std::min(Contender::kWindow, round.out.size() / round.message.count);
  if (round.team.rank == 0) {
    round.fill(round.out, round.parts(messages), round.value);
    round.by.send_many(round.out.at(0), messages);
    round.by.await_answer();
  } else {
    round.by.receive_many(round.in.at(0), messages);
    round.expect(round.parts(messages), round.value);
    round.by.answer();
  }
  return messages;
}

inline std::size_t barrier(const Round& round) {
  round.by.calls.Barrier(round.team.comm);
  return 1;
}

inline std::size_t allreduce(const Round& round) {
  const double ranks = round.team.size;
  round.fill(round.out, round.message, round.value + round.team.rank);
  round.by.calls.Allreduce(round.out.at(0), round.in.at(0), round.count(), MPI_DOUBLE, MPI_SUM, round.team.comm);
  round.expect(round.message, ranks * round.value + ranks * (ranks - 1) / 2);
  return 1;
}

/// The root moves on each time, so that it cannot run ahead.
inline std::size_t bcast(const Round& round) {
  const int root = static_cast<int>(static_cast<long>(round.value) % round.team.size);
  if (round.team.rank == root) round.fill(round.in, round.message, round.value);
  round.by.calls.Bcast(round.in.at(0), round.count(), MPI_DOUBLE, root, round.team.comm);
  if (round.team.rank != root) round.expect(round.message, round.value);
  return 1;
}

inline std::size_t alltoall(const Round& round) {
  round.fill(round.out, round.parts(round.team.size), round.value + round.team.rank);
  round.by.calls.Alltoall(round.out.at(0), round.count(), MPI_DOUBLE, round.in.at(0), round.count(), MPI_DOUBLE,
                          round.team.comm);
  round.expect_everyones();
  return 1;
}

inline std::size_t allgather(const Round& round) {
  round.fill(round.out, round.message, round.value + round.team.rank);
  round.by.calls.Allgather(round.out.at(0), round.count(), MPI_DOUBLE, round.in.at(0), round.count(), MPI_DOUBLE,
                           round.team.comm);
  round.expect_everyones();
  return 1;
}

struct Test {
  std::string_view name;
  std::size_t (*play)(const Round& round);
  bool is_for_pairs = false;
  bool strided = false;
  bool has_data = true;
  bool has_part_for_each_rank = false;
  /// A program writes what it sends and reads what it gets. Without that, a copy can hide in a warm cache.
  bool times_touching = true;
};

inline constexpr std::array<Test, 8> kTests = {{
    {.name = "latency", .play = ping_pong, .is_for_pairs = true},
    {.name = "strided", .play = ping_pong, .is_for_pairs = true, .strided = true},
    {.name = "stream", .play = stream, .is_for_pairs = true, .times_touching = false},
    {.name = "barrier", .play = barrier, .has_data = false},
    {.name = "allreduce", .play = allreduce},
    {.name = "bcast", .play = bcast},
    {.name = "alltoall", .play = alltoall, .has_part_for_each_rank = true},
    {.name = "allgather", .play = allgather, .has_part_for_each_rank = true},
}};

}  // namespace fairlead::bench
