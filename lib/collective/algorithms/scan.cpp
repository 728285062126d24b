#include "collective/method.h"
#include "collective/reducing.h"

namespace fairlead::collective {

namespace {

// A prefix is reduced by the tree over just those members, all in one domain.

/// How many members, from 0 up, contribute to this one's result.
int prefix_length(const Problem& problem, int member) {
  return problem.shape.collective == Collective::kScan ? member + 1 : member;
}

// Members exchange the totals of aligned blocks that double in size.
void doubling(Builder& builder, const Problem& problem) {
  const int me = builder.me();
  const Range incoming = builder.scratch(problem.shape.bytes);
  const Range joined = builder.scratch(problem.shape.bytes);
  Range total = problem.input();
  std::optional<Range> prefix;
  if (prefix_length(problem, me) > me) prefix = total;
  for (int side = 1; side < problem.size(); side *= 2) {
    const int peer = me ^ side;
    if (peer >= problem.size()) continue;
    const bool is_right = peer < me;
    const bool total_is_wanted = (me | (2 * side - 1)) + 1 < problem.size();
    if (!is_right || total_is_wanted) builder.send(peer, total);
    if (is_right || total_is_wanted) builder.receive(peer, incoming);
    builder.wait();
    if (total_is_wanted) {
      builder.reduce(is_right ? incoming : total, is_right ? total : incoming, joined);
      total = joined;
    }
    if (!is_right) continue;
    if (prefix) {
      builder.reduce(incoming, *prefix, problem.output());
    } else {
      builder.copy(incoming, problem.output());
    }
    prefix = problem.output();
  }
  if (prefix) builder.copy(*prefix, problem.output());
}

void direct(Builder& builder, const Problem& problem) {
  const int me = builder.me();
  const int length = prefix_length(problem, me);
  const std::size_t bytes = problem.shape.bytes;
  const Range arrays = builder.scratch(length * bytes);
  for (int later = me + 1; later < problem.size(); ++later) builder.send(later, problem.input());
  for (int earlier = 0; earlier < me; ++earlier) builder.receive(earlier, arrays.part(earlier * bytes, bytes));
  builder.wait();
  if (length != 0) fold(builder, Placement(length), problem.shape.order, arrays, me, problem.input(), problem.output());
}

// Each member works out every prefix of one slice.
void sliced(Builder& builder, const Problem& problem) {
  const int me = builder.me();
  const auto piece = [&](Range whole, int member) { return slice(whole, problem.shape.grain, member, problem.size()); };
  const std::size_t bytes = piece(problem.input(), me).bytes;
  const Range arrays = builder.scratch(problem.size() * bytes);
  const Range sums = builder.scratch(arrays.bytes);
  const auto sum_for = [&](int member) {
    return sums.part(member * bytes, prefix_length(problem, member) == 0 ? 0 : bytes);
  };
  send_to_all(builder, problem.flat, [&](int member) { return piece(problem.input(), member); });
  receive_from_all(builder, problem.flat, [&](int member) { return arrays.part(member * bytes, bytes); });
  builder.copy(piece(problem.input(), me), arrays.part(me * bytes, bytes));
  builder.wait();
  for (int member = 0; member < problem.size(); ++member) {
    builder.sum_exactly(arrays.part(0, prefix_length(problem, member) * bytes), sum_for(member));
  }
  send_to_all(builder, problem.flat, sum_for);
  if (prefix_length(problem, me) == 0) return;
  receive_from_all(builder, problem.flat, [&](int member) { return piece(problem.output(), member); });
  builder.copy(sum_for(me), piece(problem.output(), me));
}

constexpr Method kMethods[] = {
    {Algorithm::kDoubling, kPairs, doubling,
     [](const Pricer& p) { return (p.exchange(p.bytes()) + p.reduce(2 * p.bytes())) * p.log_rounds(); }},
    {Algorithm::kDirect, kNothing, direct, [](const Pricer& p) { return p.all_to_all(p.bytes()) + p.fold(p.bytes()); }},
    {Algorithm::kSliced, kExactSum | kSlices, sliced,
     [](const Pricer& p) { return 2 * p.all_to_all(p.block()) + p.fold(p.bytes() / 2); }},
};

}  // namespace

constinit const Methods scan_methods = kMethods;

}  // namespace fairlead::collective
