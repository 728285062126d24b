#include "explain/waves.h"

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

#include "base/error.h"
#include "collective/pricer.h"

namespace fairlead::explain {
namespace {

using collective::Action;

constexpr int kMostFollowedWhole = 128;
constexpr int kFollowedOfMany = 32;

/// A member's schedule, cut down to what takes time.
struct Part {
  struct Transfer {
    std::size_t bytes;
    int peer;
    bool is_send;
  };
  struct Round {
    std::size_t end;  ///< Of its transfers.
    Seconds work;
  };

  std::vector<Transfer> transfers;
  std::vector<Round> rounds;
};

Seconds work_in(const collective::Step& step, const collective::Pricer& pricer) {
  switch (step.action) {
    case Action::kSend:
    case Action::kReceive:
      return {};
    case Action::kCopy:
      return pricer.copy(static_cast<double>(step.from.bytes));
    default:
      return pricer.reduce(static_cast<double>(step.from.bytes));
  }
}

Part part_of(const collective::Schedule& schedule, const collective::Pricer& pricer) {
  Part part;
  part.transfers.reserve(schedule.steps.size());
  Seconds work{};
  for (const collective::Step& step : schedule.steps) {
    const bool is_send = step.action == Action::kSend;
    if (step.is_transfer()) part.transfers.push_back({is_send ? step.from.bytes : step.to.bytes, step.peer, is_send});
    work += work_in(step, pricer);
    if (step.waits || &step == &schedule.steps.back()) {
      part.rounds.push_back({part.transfers.size(), std::exchange(work, {})});
    }
  }
  return part;
}

class Lockstep {
 public:
  Lockstep(const Sample& sample, std::vector<Part> parts)
      : sample_(sample), parts_(std::move(parts)), members_(parts_.size()), posted_(parts_.size() * parts_.size()) {}

  /// False once all have ended.
  bool take_wave(const WaveVisitor& visit) {
    wave_.clear();
    work_ = {};
    bool began_any = false;
    for (int slot = 0; slot < sample_.slots(); ++slot) began_any |= begin_round(slot);
    for (int slot = 0; slot < sample_.slots(); ++slot) match_sends(slot);
    if (began_any || !wave_.empty()) {
      visit(wave_, work_);
      return true;
    }
    if (std::ranges::any_of(members_, [](const Member& member) { return member.unfinished != 0; })) {
      throw Error("the schedules of an algorithm wait for each other");
    }
    return false;
  }

 private:
  /// Only transfers within the sample can be unfinished after a wave.
  struct Member {
    std::size_t round = 0;
    std::size_t unfinished = 0;
    std::vector<Message> sends;
  };

  std::uint32_t& posted(int from, int to) {
    return posted_[sample_.slot_of(from) * parts_.size() + sample_.slot_of(to)];
  }

  bool begin_round(int slot) {
    Member& member = members_[slot];
    const Part& part = parts_[slot];
    if (member.unfinished != 0 || member.round == part.rounds.size()) return false;
    const int me = sample_.member_in(slot);
    const std::size_t begin = member.round == 0 ? 0 : part.rounds[member.round - 1].end;
    const Part::Round& round = part.rounds[member.round++];
    work_ = std::max(work_, round.work);
    for (const auto& [bytes, peer, is_send] : std::span(part.transfers).subspan(begin, round.end - begin)) {
      const Message message = is_send ? Message{me, peer, bytes} : Message{peer, me, bytes};
      if (!sample_.has(peer)) {
        wave_.push_back(message);
        continue;
      }
      ++member.unfinished;
      if (is_send) {
        member.sends.push_back(message);
      } else {
        ++posted(peer, me);
      }
    }
    return true;
  }

  void match_sends(int slot) {
    std::erase_if(members_[slot].sends, [&](const Message& message) {
      std::uint32_t& receives = posted(message.from, message.to);
      if (receives == 0) return false;
      --receives;
      --members_[slot].unfinished;
      --members_[sample_.slot_of(message.to)].unfinished;
      wave_.push_back(message);
      return true;
    });
  }

  const Sample& sample_;
  std::vector<Part> parts_;
  std::vector<Member> members_;
  std::vector<std::uint32_t> posted_;  ///< Receives that wait, for each pair of slots.
  std::vector<Message> wave_;
  Seconds work_{};
};

}  // namespace

Sample::Sample(int members) : members_(members), first_(members <= kMostFollowedWhole ? members : kFollowedOfMany) {}

void for_each_wave(collective::Algorithm algorithm, const collective::Problem& problem, const Sample& sample,
                   const WaveVisitor& visit) {
  const collective::Pricer pricer(problem);
  std::vector<Part> parts;
  parts.reserve(sample.slots());
  for (int slot = 0; slot < sample.slots(); ++slot) {
    parts.push_back(part_of(make_schedule(algorithm, problem, sample.member_in(slot)), pricer));
  }
  for (Lockstep lockstep(sample, std::move(parts)); lockstep.take_wave(visit);) {
  }
}

}  // namespace fairlead::explain
