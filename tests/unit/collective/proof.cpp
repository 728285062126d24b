#include "unit/collective/proof.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "base/error.h"

namespace fairlead::collective {

using enum Collective;

Proof::Proof(Setting setting)
    : setting_(std::move(setting)),
      placement_(setting_.levels),
      terms_(call_.size),
      approved_(call_.size + 1, INT32_MIN) {
  model_.slice_bytes = setting_.slice_bytes;
  for (int member = 0; member < call_.size; ++member) input_offsets_.push_back(offsets_of(call_.inputs(member)));
}

Problem Proof::problem(int member) {
  const Collective collective = call_.collective;
  Shape shape{collective, setting_.order, call_.is_in_place(member), setting_.streams, call_.root, 0, 1};
  if (collective == kAllgatherv || (collective == kAlltoallv && shape.in_place)) sizes_ = call_.outputs(member);
  if (collective == kReduceScatter && call_.is_uneven()) sizes_ = call_.inputs(member);
  if (collective == kGather || collective == kAllgather) {
    shape.bytes = call_.size * call_.bytes;
  } else if (collective == kAllgatherv) {
    shape.bytes = total(sizes_);
  } else if (call_.reduces() || !(call_.is_uneven() || call_.is_among_neighbors())) {
    shape.bytes = input_offsets_[call_.root].back();
  }
  return {shape, placement_, model_, sizes_, call_.is_among_neighbors() ? &call_.topology->members[member] : nullptr};
}

std::vector<Schedule> Proof::schedules(Algorithm algorithm) {
  std::vector<Schedule> all(call_.size);
  for (int member = 0; member < call_.size; ++member) all[member] = make_schedule(algorithm, problem(member), member);
  return all;
}

Simulation::Member Proof::member_at_start(int index, Schedule schedule) const {
  Simulation::Member member;
  member.schedule = std::move(schedule);
  member.block_offsets = {input_offsets_[index], offsets_of(call_.outputs(index))};
  member.may_write_output = call_.collective != kBcast || index != call_.root;
  std::vector<Cell>& input = member.area(Area::kInput);
  std::vector<Cell>& output = member.area(Area::kOutput);
  input.resize(input_offsets_[index].back());
  output.resize(member.block_offsets[1].back());
  for (int offset = 0; offset < std::ssize(input); ++offset) input[offset] = {index, offset};
  if (call_.is_in_place(index) && call_.collective != kScatter && call_.collective != kScatterv) {
    output.resize(std::max(output.size(), input.size()));
    std::ranges::copy(input, output.data() + member.block_offsets[1][call_.first_input_block(index)]);
    input.clear();
  }
  if (call_.collective == kBarrier) {
    member.heard_from.resize(call_.size / 64 + 1);
    member.heard_from[index / 64] = std::uint64_t{1} << index % 64;
  }
  return member;
}

std::string Proof::fault_in(std::vector<Schedule> schedules) {
  std::vector<Simulation::Member> members(call_.size);
  for (int index = 0; index < call_.size; ++index) members[index] = member_at_start(index, std::move(schedules[index]));
  Simulation simulation(members, terms_);
  try {
    simulation.run();
    for (int index = 0; index < call_.size; ++index) check_output(index, members[index]);
  } catch (const Error& error) {
    return error.what();
  }
  const DomainIds& domains = setting_.levels.front();
  bytes_leaving_.assign(std::ranges::max(domains) + 1, 0);
  for (int from = 0; from < call_.size; ++from) {
    for (int to = 0; to < call_.size; ++to) {
      if (domains[from] != domains[to]) bytes_leaving_[domains[from]] += simulation.bytes_sent(from, to);
    }
  }
  return {};
}

void Proof::check_output(int index, Simulation::Member& member) {
  int heard = 0;
  for (const std::uint64_t bits : member.heard_from) heard += std::popcount(bits);
  if (call_.collective == kBarrier && heard != call_.size) {
    throw Error("member ", index, " may leave before all have come");
  }
  const Sizes& offsets = member.block_offsets[1];
  const std::vector<Expected> expected = call_.expected(index);
  for (std::size_t block = 0; block < expected.size(); ++block) {
    const auto [source, source_block, contributors] = expected[block];
    const bool is_untouched = source == Neighbors::kNobody && contributors == 0;
    const Term term = is_untouched ? (call_.is_in_place(index) ? index : Terms::kGarbage) : source;
    const std::size_t start = is_untouched ? 0 : input_offsets_[std::max(source, 0)][source_block];
    for (std::size_t i = 0; i < offsets[block + 1] - offsets[block]; ++i) {
      const Cell& cell = member.area(Area::kOutput)[offsets[block] + i];
      const bool is_right = contributors != 0 ? is_right_reduction(cell.term, contributors) : cell.term == term;
      if (!is_right || (!is_untouched && std::cmp_not_equal(cell.offset, start + i))) {
        throw Error("member ", index, " has the wrong value at ", i, " in block ", block);
      }
    }
  }
}

bool Proof::is_right_reduction(Term term, int contributors) {
  if (std::exchange(approved_[contributors], term) == term) return true;
  const std::vector<int> all = first_members(contributors);
  const auto join = [this](Term left, Term right) { return terms_.join(left, right); };
  if (setting_.order == Order::kExact) return term == Terms::exact(contributors);
  if (setting_.order == Order::kTree) {
    const bool is_scan = call_.collective == kScan || call_.collective == kExscan;
    return term == (is_scan ? pairwise(all, join) : by_the_tree(all, all, setting_.levels, join));
  }
  std::vector<int> found;
  terms_.list_contributors(term, found);
  if (setting_.order == Order::kAny) std::ranges::sort(found);
  return found == all;
}

}  // namespace fairlead::collective
