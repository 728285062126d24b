#include <algorithm>

#include "collective/method.h"
#include "collective/patterns.h"

namespace fairlead::collective {

namespace {

bool is_irregular(const Problem& problem) { return problem.shape.collective == Collective::kAlltoallv; }

Range incoming(const Problem& problem, int member) {
  return is_irregular(problem) ? whole_block(Area::kOutputBlock, member) : problem.block(Area::kOutput, member);
}

/// In place, the block is first moved out of the way of the one that comes in.
Range outgoing(Builder& builder, const Problem& problem, int member) {
  if (!problem.shape.in_place) {
    return is_irregular(problem) ? whole_block(Area::kInputBlock, member) : problem.block(Area::kInput, member);
  }
  const Range saved = builder.scratch(problem.block_bytes(member));
  builder.copy(incoming(problem, member), saved);
  return saved;
}

void keep_own_block(Builder& builder, const Problem& problem) {
  if (!problem.shape.in_place) builder.copy(outgoing(builder, problem, builder.me()), incoming(problem, builder.me()));
}

void direct(Builder& builder, const Problem& problem) {
  send_to_all(builder, problem.flat, [&](int member) { return outgoing(builder, problem, member); });
  receive_from_all(builder, problem.flat, [&](int member) { return incoming(problem, member); });
  keep_own_block(builder, problem);
}

// In each round, the members whose indices add up to its number swap blocks.
void pairwise(Builder& builder, const Problem& problem) {
  for (int sum = 0; sum < problem.size(); ++sum) {
    const int peer = around(sum, -builder.me(), problem.size());
    if (peer == builder.me()) {
      keep_own_block(builder, problem);
      continue;
    }
    builder.send(peer, outgoing(builder, problem, peer));
    builder.receive(peer, incoming(problem, peer));
    builder.recycle_scratch();
  }
}

// A block with distance d to go waits at index d, and makes one hop for each bit of d.
void bruck(Builder& builder, const Problem& problem) {
  const int me = builder.me();
  const int size = problem.size();
  const std::size_t bytes = problem.block_bytes();
  const auto blocks = [bytes](Range range, int first, int count) { return range.part(first * bytes, count * bytes); };
  const Range waiting = builder.scratch(problem.shape.bytes);
  const Range leaving = builder.scratch(size / 2 * bytes);
  const Range arriving = builder.scratch(leaving.bytes);
  builder.copy(blocks(problem.input(), me, size - me), blocks(waiting, 0, size - me));
  builder.copy(blocks(problem.input(), 0, me), blocks(waiting, size - me, me));
  for (int hop = 1; hop < size; hop *= 2) {
    const auto for_each_run = [&](Range message, const auto& visit) {
      int packed = 0;
      for (int first = hop; first < size; first += 2 * hop) {
        const int count = std::min(hop, size - first);
        visit(blocks(waiting, first, count), blocks(message, packed, count));
        packed += count;
      }
      return packed;
    };
    const int count = for_each_run(leaving, [&](Range run, Range packed) { builder.copy(run, packed); });
    builder.send(around(me, hop, size), blocks(leaving, 0, count));
    builder.receive(around(me, -hop, size), blocks(arriving, 0, count));
    builder.wait();
    for_each_run(arriving, [&](Range run, Range packed) { builder.copy(packed, run); });
  }
  for (int i = 0; i < size; ++i) builder.copy(blocks(waiting, i, 1), incoming(problem, around(me, -i, size)));
}

/// Swaps blocks with the other leaders. `rows` has a whole buffer for each member of `home`: its input, then its
/// output.
void exchange_rows(Builder& builder, const Problem& problem, const Placement& home, Range rows) {
  const Placement& placement = problem.placement();
  const Placement leaders = placement.leaders(0);
  const std::size_t bytes = problem.block_bytes();
  const std::size_t locals = home.size();
  const auto cell = [bytes](Range range, std::size_t index) { return range.part(index * bytes, bytes); };
  const auto in_rows = [&](std::size_t local, int position) {
    return cell(rows, local * problem.size() + placement.member(position));
  };
  // A message has its blocks by destination, and then by source.
  const auto messages = [&](Range range) {
    return [&, range](int domain) {
      const Span span = placement.domain(domain);
      return range.part(span.begin * locals * bytes, span.size() * locals * bytes);
    };
  };
  const Range leaving = builder.scratch(rows.bytes);
  const Range arriving = builder.scratch(rows.bytes);
  for (int position = 0; position < problem.size(); ++position) {
    for (std::size_t i = 0; i < locals; ++i) builder.copy(in_rows(i, position), cell(leaving, position * locals + i));
  }
  send_to_all(builder, leaders, messages(leaving));
  receive_from_all(builder, leaders, messages(arriving));
  builder.wait();
  for (int domain = 0; domain < placement.domains(); ++domain) {
    const Range message = messages(leaders.member(domain) == builder.me() ? leaving : arriving)(domain);
    const Span sources = placement.domain(domain);
    for (std::size_t i = 0; i < locals; ++i) {
      for (int j = 0; j < sources.size(); ++j) {
        builder.copy(cell(message, i * sources.size() + j), in_rows(i, sources.begin + j));
      }
    }
  }
}

void hierarchical(Builder& builder, const Problem& problem) {
  const Placement home = problem.placement().home_of(builder.me());
  if (const int leader = home.member(0); builder.me() != leader) {
    builder.send(leader, problem.input());
    builder.wait();
    return builder.receive(leader, problem.output());
  }
  const Range rows = builder.scratch(home.size() * problem.shape.bytes);
  const auto row = [&](int local) { return rows.part(local * problem.shape.bytes, problem.shape.bytes); };
  receive_from_all(builder, home, row);
  builder.copy(problem.input(), row(0));
  builder.wait();
  exchange_rows(builder, problem, home, rows);
  send_to_all(builder, home, row);
  builder.copy(row(0), problem.output());
}

Seconds price_of_bruck(const Pricer& p) {
  return p.exchange(p.bytes() / 2) * p.log_rounds() + p.copy(p.bytes() * (p.log_rounds() + 2), 3 * p.size());
}

Seconds price_of_hierarchical(const Pricer& p) {
  const double locals = p.node_size();
  return 2 * p.round({.near = locals - 1, .bytes = p.bytes(), .busy = 0}) +
         2 * p.copy(locals * p.bytes(), locals * p.size(), 0) +
         p.round({.far = p.nodes() - 1, .bytes = locals * locals * p.block(), .busy = 0});
}

Seconds price_of_pairwise(const Pricer& p) {
  return p.round({.near = 1, .bytes = p.block()}) * (p.node_size() - 1) +
         p.round({.far = 1, .bytes = p.block()}) * (p.size() - p.node_size()) + p.copy(p.block());
}

constexpr Method kMethods[] = {
    {Algorithm::kDirect, kNothing, direct, [](const Pricer& p) { return p.all_to_all(p.block()); }},
    {Algorithm::kPairwise, kNothing, pairwise, price_of_pairwise},
    {Algorithm::kBruck, kNothing, bruck, price_of_bruck},
    {Algorithm::kHierarchical, kFewPairs, hierarchical, price_of_hierarchical},
};

}  // namespace

constinit const Methods alltoall_methods = kMethods;
// The others forward blocks, whose sizes only their two ends know.
constinit const Methods alltoallv_methods = Methods(kMethods).first(2);

}  // namespace fairlead::collective
