#include "unit/collective/simulation.h"

#include <algorithm>

#include "base/error.h"

namespace fairlead::collective {

namespace {

void require(bool holds, const char* otherwise) {
  if (!holds) throw Error(otherwise);
}

void assign(const Cell& from, Cell& to) {
  to.term = from.term;
  to.offset = from.offset;
}

void require_same_or_apart(std::span<const Cell> a, std::span<const Cell> b) {
  const std::less_equal<> precedes;
  require(a.data() == b.data() || precedes(a.data() + a.size(), b.data()) || precedes(b.data() + b.size(), a.data()),
          "a step's ranges overlap");
}

}  // namespace

Simulation::Simulation(std::vector<Member>& members, Terms& terms)
    : members_(members),
      terms_(terms),
      pairs_(members.size() * members.size()),
      heard_at_round_start_(members.size()) {}

void Simulation::run() {
  for (Member& member : members_) member.area(Area::kScratch).resize(member.schedule.scratch_bytes);
  ready_ = first_members(static_cast<int>(members_.size()));
  while (!ready_.empty()) {
    const int index = ready_.back();
    ready_.pop_back();
    start_round(index);
  }
  for (const Member& member : members_) require(member.pending == 0, "deadlock");
}

std::span<Cell> Simulation::cells(Member& member, const Range& range) {
  std::span<Cell> buffer;
  if (range.area <= Area::kScratch) {
    buffer = member.area(range.area);
  } else {
    const std::size_t side = range.area == Area::kInputBlock ? 0 : 1;
    const Sizes& offsets = member.block_offsets[side];
    require(range.block >= 0 && range.block + 1 < std::ssize(offsets), "there is no such block");
    buffer = std::span(member.areas[side]).first(offsets[range.block + 1]).subspan(offsets[range.block]);
  }
  if (range.bytes == Range::kWhole) return buffer;
  require(range.offset + range.bytes <= buffer.size(), "a range is out of bounds");
  return buffer.subspan(range.offset, range.bytes);
}

std::span<Cell> Simulation::use(Member& member, const Range& range, Use use) {
  const bool is_input = range.area == Area::kInput || range.area == Area::kInputBlock;
  const bool is_writable = range.area == Area::kScratch || (!is_input && member.may_write_output);
  require(use == Use::kRead || is_writable, "an input is written");
  const std::span<Cell> used = cells(member, range);
  for (const Cell& cell : used) {
    require(cell.written_in != member.round && (use == Use::kRead || cell.read_in != member.round),
            "a step races with a transfer");
  }
  return used;
}

void Simulation::start_round(int index) {
  Member& member = members_[index];
  const Schedule& schedule = member.schedule;
  if (member.next == schedule.steps.size()) return;
  ++member.round;
  heard_at_round_start_[index] = member.heard_from;
  std::array<std::size_t, 4> transfers{};
  member.pending = 1;
  for (bool waits = false; !waits && member.next < schedule.steps.size();) {
    const Step& step = schedule.steps[member.next++];
    waits = step.waits;
    if (step.is_transfer()) {
      ++transfers[static_cast<std::size_t>(step.action)];
      post(index, step);
    } else {
      work(member, step);
    }
  }
  const auto [sends, receives, from_left, from_right] = transfers;
  require(sends <= schedule.most_sends && receives + from_left + from_right <= schedule.most_receives &&
              from_left + from_right <= 1,
          "a round has more transfers than the executor is ready for");
  if (--member.pending == 0) ready_.push_back(index);
}

void Simulation::post(int index, const Step& step) {
  Member& member = members_[index];
  const bool sends = step.action == Action::kSend;
  const auto read = step.action != Action::kReceive ? use(member, step.from, Use::kRead) : std::span<Cell>{};
  const auto written = !sends ? use(member, step.to, Use::kWrite) : std::span<Cell>{};
  if (read.empty() && written.empty() && member.schedule.skips_empty_blocks) return;
  require_same_or_apart(read, written);
  for (Cell& cell : read) cell.read_in = member.round;
  for (Cell& cell : written) cell.written_in = member.round;
  ++member.pending;

  require(step.peer >= 0 && step.peer < std::ssize(members_), "there is no such peer");
  int* link = &pairs_[sends ? index * members_.size() + step.peer : step.peer * members_.size() + index].oldest;
  if (*link >= 0 && (posted_[*link].step->action == Action::kSend) != sends) {
    const Step& other = *posted_[*link].step;
    *link = posted_[*link].next;
    return sends ? deliver(index, step, step.peer, other) : deliver(step.peer, other, index, step);
  }
  while (*link >= 0) link = &posted_[*link].next;
  *link = static_cast<int>(posted_.size());
  posted_.push_back({&step});
}

void Simulation::deliver(int from, const Step& send, int to, const Step& receive) {
  Member& receiver = members_[to];
  const std::span<const Cell> message = cells(members_[from], send.from);
  const std::span<Cell> out = cells(receiver, receive.to);
  require(message.size() == out.size(), "a message has the wrong size");
  pairs_[from * members_.size() + to].bytes += message.size();
  if (receive.action == Action::kReceive) {
    for (std::size_t i = 0; i < out.size(); ++i) assign(message[i], out[i]);
  } else {
    const std::span<const Cell> mine = cells(receiver, receive.from);
    require(mine.size() == out.size(), "operands differ in size");
    const bool is_left = receive.action == Action::kCombineLeft;
    for (std::size_t i = 0; i < out.size(); ++i) {
      join(is_left ? message[i] : mine[i], is_left ? mine[i] : message[i], out[i]);
    }
  }
  if (std::vector<std::uint64_t>& heard = receiver.heard_from; !heard.empty()) {
    std::transform(heard.begin(), heard.end(), heard_at_round_start_[from].begin(), heard.begin(), std::bit_or());
  }
  for (const int index : {from, to}) {
    if (--members_[index].pending == 0) ready_.push_back(index);
  }
}

void Simulation::work(Member& member, const Step& step) {
  const std::span<const Cell> from = use(member, step.from, Use::kRead);
  const std::span<Cell> out = use(member, step.to, Use::kWrite);
  require_same_or_apart(from, out);
  if (step.action == Action::kSumExactly) return sum_exactly(from, out);
  require(from.size() == out.size(), "operands differ in size");
  if (step.action == Action::kCopy) {
    for (std::size_t i = 0; i < out.size(); ++i) assign(from[i], out[i]);
    return;
  }
  const std::span<const Cell> right = use(member, step.right, Use::kRead);
  require(right.size() == out.size(), "operands differ in size");
  require_same_or_apart(right, out);
  for (std::size_t i = 0; i < out.size(); ++i) join(from[i], right[i], out[i]);
}

void Simulation::join(const Cell& left, const Cell& right, Cell& out) {
  assign({left.offset == right.offset ? terms_.join(left.term, right.term) : Terms::kGarbage, left.offset}, out);
}

void Simulation::sum_exactly(std::span<const Cell> arrays, std::span<Cell> out) {
  const int count = static_cast<int>(arrays.size() / out.size());
  require(count > 0 && arrays.size() % out.size() == 0, "an exact sum has no whole arrays");
  std::vector<std::size_t> seen_at(count, SIZE_MAX);
  for (std::size_t i = 0; i < out.size(); ++i) {
    for (int array = 0; array < count; ++array) {
      const Cell& cell = arrays[array * out.size() + i];
      require(cell.term >= 0 && cell.term < count && cell.offset == arrays[i].offset &&
                  std::exchange(seen_at[cell.term], i) != i,
              "an exact sum lacks a contribution");
    }
    assign({Terms::exact(count), arrays[i].offset}, out[i]);
  }
}

}  // namespace fairlead::collective
