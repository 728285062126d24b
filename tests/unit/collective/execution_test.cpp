#include <gtest/gtest.h>

#include <algorithm>
#include <deque>
#include <set>

#include "base/error.h"
#include "support/cluster.h"
#include "support/sanitized.h"
#include "unit/collective/trial.h"

namespace fairlead::collective {
namespace {

using enum Collective;
using test::Dice;
using test::UserBuffer;

/// Ranks with their collectives, and a team of some of them.
struct Job {
  explicit Job(const test::ClusterOptions& options, const Forced& forced = {}, const Model& model = {})
      : cluster(options) {
    for (int rank = 0; rank < cluster.ranks(); ++rank) ranks.emplace_back(cluster[rank]).configure(model, forced);
    form_team(Members::world(cluster.ranks()), Channel::kCollective);
  }

  void form_team(const MembersRef& members, Channel channel) {
    teams.clear();
    ++id;
    for (int index = 0; index < members->size(); ++index) teams.emplace_back(members, index, id, channel);
  }

  /// Has each member of the world start a call, and waits for all.
  template <typename Start>
  std::vector<collective::Run> run(const Start& start) {
    std::vector<collective::Run> runs(teams.size());
    for (int rank = 0; rank < std::ssize(teams); ++rank) start(ranks[rank], runs[rank], teams[rank]);
    EXPECT_TRUE(cluster.run_until([&] { return std::ranges::all_of(runs, &collective::Run::done); }));
    return runs;
  }

  test::Cluster cluster;
  std::deque<Collectives> ranks;
  std::vector<Team> teams;
  std::uint64_t id = 0;
};

Forced forcing(Collective collective, Algorithm algorithm) {
  Forced forced;
  forced[collective] = algorithm;
  return forced;
}

class RandomCalls : public testing::TestWithParam<std::size_t> {
 protected:
  const Collective collective_ = static_cast<Collective>(GetParam());
  Dice dice_{GetParam()};
  std::set<Algorithm> used_;

  test::ClusterOptions any_machine(std::size_t nodes) {
    test::ClusterOptions options{.node_of = DomainIds(1 + dice_.below(8)), .seed = dice_.next()};
    for (std::int32_t& node : options.node_of) node = static_cast<std::int32_t>(dice_.below(nodes));
    if (dice_.percent(25)) options.unexpected_budget = 0;  // Then most sends wait for their receives.
    return options;
  }

  MembersRef any_members(int ranks) {
    std::vector<int> members = first_members(ranks);
    if (dice_.percent(50)) return Members::of(members);
    for (int& member : members) std::swap(member, dice_.pick(members));
    members.resize(ranks - dice_.below((ranks + 1) / 2));
    return Members::of(members);
  }

  Call any_call(int size, Arithmetic arithmetic, const Topology& topology) {
    Call call{collective_, size, 0, dice_.percent(40), dice_.percent(50), 0, &topology};
    if (call.has_root()) call.root = static_cast<int>(dice_.below(size));
    const bool is_one_vector = collective_ <= kExscan && collective_ != kReduceScatter;
    const std::size_t most = dice_.percent(70) ? 12 : is_one_vector ? 3000 : 3000 / size;
    call.bytes = dice_.up_to(most) * element_bytes(arithmetic);
    return call;
  }

  /// Members start several calls, each at its own pace, and drop the team as soon as they have started the last.
  static void run_together(Job& job, std::deque<Trial>& trials, Dice& dice) {
    const MembersRef members = job.teams.front().members();
    std::vector<std::size_t> started(members->size());
    std::vector<std::pair<int, Trial*>> running;
    const auto advance = [&] {
      for (int member = 0; member < members->size(); ++member) {
        while (started[member] < trials.size() && dice.percent(20)) {
          Trial& trial = trials[started[member]++];
          trial.start(member, job.ranks[members->world_rank(member)], job.teams[member]);
          running.emplace_back(member, &trial);
          if (started[member] == trials.size()) job.teams[member] = Team(members, member, 0, Channel::kCollective);
        }
      }
      std::erase_if(running, [](const auto& call) {
        if (!call.second->is_done(call.first)) return false;
        EXPECT_TRUE(call.second->check_and_reuse(call.first)) << "member " << call.first;
        return true;
      });
      return running.empty() && std::ranges::min(started) == trials.size();
    };
    ASSERT_TRUE(job.cluster.run_until(advance));
  }

  void try_out(Algorithm algorithm, std::size_t nodes, unsigned gpu_percent = 0) {
    test::ClusterOptions machine = any_machine(nodes);
    if (gpu_percent != 0) {
      machine.memory.has_kernels = dice_.percent(80);
      if (dice_.percent(30)) machine.memory.scratch_bytes = dice_.up_to(5000);
      if (dice_.percent(20)) machine.memory.staging_bytes = 0;
    }
    Job job(machine, forcing(collective_, algorithm), {.slice_bytes = 1000});
    const MembersRef members = any_members(job.cluster.ranks());
    const int size = members->size();
    job.form_team(members, Channel::kCollective);
    const int across = size % 2 == 0 ? 2 : 1;
    const Topology topology = dice_.percent(50)
                                  ? Topology::random_graph(size, dice_.next())
                                  : Topology::grid({across, size / across, 1}, {true, dice_.percent(50), true});
    DomainIds team_nodes(size);
    for (int member = 0; member < size; ++member) {
      team_nodes[member] = machine.node_of[members->world_rank(member)];
      job.teams[member].set_neighbors(std::make_shared<Neighbors>(topology.members[member]));
    }
    std::deque<Trial> trials;
    for (std::size_t i = 0; i < kArithmeticCount; ++i) {
      const auto arithmetic = static_cast<Arithmetic>(i);
      const Call call = any_call(size, arithmetic, topology);
      do {
        trials.emplace_back(call, arithmetic, team_nodes, dice_.next(), gpu_percent);
      } while (dice_.percent(25));  // Again, from the cache.
    }
    SCOPED_TRACE(concat(name_of(algorithm), " on ", testing::PrintToString(team_nodes)));
    run_together(job, trials, dice_);
    EXPECT_EQ(job.cluster.memory().usage().scratch_bytes, 0U);
    for (const Collectives::Tally& tally : job.ranks[members->world_rank(0)].tallies()) used_.insert(tally.algorithm);
  }
};

TEST_P(RandomCalls, MatchTheSerialReference) {
  constexpr std::size_t kRounds = test::kIsSanitized ? 9 : 30;
  for (const Algorithm algorithm : algorithms_for(collective_)) {
    for (std::size_t round = 0; round < kRounds && !HasFailure(); ++round) try_out(algorithm, 1 + round % 3);
    EXPECT_TRUE(used_.contains(algorithm)) << name_of(algorithm);
  }
}

TEST_P(RandomCalls, MatchItWithBuffersOnGpus) {
  constexpr std::size_t kRounds = test::kIsSanitized ? 6 : 12;
  for (const Algorithm algorithm : algorithms_for(collective_)) {
    for (std::size_t round = 0; round < kRounds && !HasFailure(); ++round) {
      try_out(algorithm, 1 + round % 3, round % 2 == 0 ? 50 : 100);
    }
  }
}

INSTANTIATE_TEST_SUITE_P(OnEngines, RandomCalls, testing::Range(std::size_t{0}, kCollectiveCount),
                         [](const auto& info) { return std::string(name_of(static_cast<Collective>(info.param))); });

Reduction sum_of_doubles() { return Reduction::predefined(Operator::kSum, Scalar::kDouble).value(); }

TEST(Allreduce, CrossesTheCableOnceEachWayWhenLarge) {
  constexpr std::size_t kCount = 1 << 17;
  for (const DomainIds& nodes : {DomainIds{0, 0, 1, 1}, {0, 1, 0, 1}, {0, 1, 1, 1}}) {
    // Device 0 joins the ranks of a node, and device 1 is the cable.
    test::ClusterOptions options{.node_of = nodes};
    options.fabric.reaches = [&nodes](int rank, int peer, unsigned device) {
      return (nodes[rank] != nodes[peer]) == (device == 1);
    };
    Job job(options, {}, {.off_node = {Seconds{20e-6}, Seconds{8e-9}}});
    std::vector<std::vector<double>> data(4, std::vector<double>(kCount, 1.5));
    job.run([&](Collectives& rank, collective::Run& run, Team& team) {
      rank.allreduce(run, team, kInPlace, Buffer::of(data[team.index()].data(), kCount * 8), sum_of_doubles());
    });
    std::array<std::size_t, 2> leaving{};
    for (int rank = 0; rank < 4; ++rank) {
      EXPECT_TRUE(data[rank] == std::vector<double>(kCount, 6));
      for (const Traffic& traffic : job.cluster[rank].traffic()) {
        if (traffic.device == "far") leaving[nodes[rank]] += traffic.bytes;
      }
    }
    EXPECT_EQ(leaving, (std::array{kCount * 8, kCount * 8}));
  }
}

TEST(Allreduce, TakesOneBufferGivenTwiceAsInPlace) {
  Job job({.ranks = 2}, forcing(kAllreduce, Algorithm::kDirect));
  std::array data{std::vector<double>(100'000, 1), std::vector<double>(100'000, 2)};
  job.run([&](Collectives& rank, collective::Run& run, Team& team) {
    const Buffer both = Buffer::of(data[team.index()].data(), 100'000 * sizeof(double));
    rank.allreduce(run, team, both, both, sum_of_doubles());
  });
  for (const std::vector<double>& result : data) EXPECT_TRUE(result == std::vector<double>(100'000, 3));
}

/// Large allreduces on four ranks, for which the host's model chooses otherwise than the GPUs'.
class Voting : public testing::Test {
 protected:
  static constexpr std::size_t kBytes = 256 << 10;
  static constexpr Model kModel{.overhead = 1, .may_meet_gpus = true};

  /// Starts a call for each percentage of buffers on GPUs, before any has ended.
  void allreduce(std::initializer_list<unsigned> gpu_percents) {
    std::deque<Trial> trials;
    for (const unsigned percent : gpu_percents) {
      trials.emplace_back(Call{.collective = kAllreduce, .size = 4, .bytes = kBytes}, Arithmetic::kIntegerSum,
                          DomainIds(4), ++seed_, percent);
    }
    for (int rank = 0; rank < 4; ++rank) {
      for (Trial& trial : trials) trial.start(rank, job_.ranks[rank], job_.teams[rank]);
      job_.cluster.step(5);
    }
    for (Trial& trial : trials) {
      for (int rank = 0; rank < 4; ++rank) {
        ASSERT_TRUE(job_.cluster.run_until([&] { return trial.is_done(rank); }));
        EXPECT_TRUE(trial.check_and_reuse(rank));
      }
    }
  }

  std::uint64_t calls_by(Algorithm algorithm) {
    std::set<std::uint64_t> counts;
    for (const Collectives& rank : job_.ranks) {
      const std::vector<Collectives::Tally> tallies = rank.tallies();
      const auto found = std::ranges::find(tallies, algorithm, &Collectives::Tally::algorithm);
      counts.insert(found == tallies.end() ? 0 : found->calls);
    }
    EXPECT_EQ(counts.size(), 1U);
    return *counts.begin();
  }

  Job job_{{.ranks = 4}, {}, kModel};
  std::uint64_t seed_ = 0;
};

TEST_F(Voting, GivesTheAlgorithmForGpusWheneverAnyMemberHasABufferOnOne) {
  allreduce({100, 0, 50, 0, 0, 50});
  EXPECT_EQ(calls_by(Algorithm::kDirect), 3U);
  EXPECT_EQ(calls_by(Algorithm::kHalving), 3U);
  EXPECT_GT(job_.cluster.memory().usage().reductions, 0U);
}

TEST_F(Voting, GrowsRareWithoutGpusAndResumesOnceOneIsUsed) {
  allreduce({0, 0, 0, 0, 0, 0});  // The first, third and sixth are voted on.
  allreduce({100, 100, 100, 100});
  EXPECT_EQ(calls_by(Algorithm::kDirect), 0U);
  allreduce({100, 0, 100});
  EXPECT_EQ(calls_by(Algorithm::kDirect), 2U);
}

TEST(Votes, AreNotHeldInAJobThatCannotMeetGpusOrForASmallCall) {
  for (const auto& [may_meet_gpus, count] : {std::pair(false, 1 << 16), std::pair(true, 1 << 14)}) {
    Job job({.ranks = 2}, {}, {.may_meet_gpus = may_meet_gpus});
    std::vector<std::vector<double>> data(2, std::vector<double>(count));
    job.run([&](Collectives& rank, collective::Run& run, Team& team) {
      std::vector<double>& own = data[team.index()];
      rank.allreduce(run, team, kInPlace, Buffer::of(own.data(), own.size() * 8), sum_of_doubles());
    });
    EXPECT_EQ(job.teams[0].ballot(), nullptr);
  }
}

TEST(Mismatch, OnAGpuIsReportedAndWritesNothingPastTheBuffer) {
  Job job({.ranks = 2}, forcing(kAllreduce, Algorithm::kDirect));
  const std::array data{UserBuffer({80, FAIRLEAD_MEMORY_GPU}, 0), UserBuffer({160, FAIRLEAD_MEMORY_GPU}, 1)};
  const auto runs = job.run([&](Collectives& rank, collective::Run& run, Team& team) {
    Buffer own = data[team.index()].buffer();
    job.cluster[team.index()].classify(own);
    rank.allreduce(run, team, kInPlace, own, sum_of_doubles());
  });
  EXPECT_TRUE(runs[0].truncated && data[0].holds_just(data[0].payload()));
  EXPECT_TRUE(runs[1].fell_short);
}

TEST(Barrier, HoldsAllUntilTheLastComesWhateverTheirCallNumbers) {
  Job job({.ranks = 5});
  job.form_team(Members::of({4, 0, 2}), Channel::kSubgroup);
  job.teams[1].take_tag();
  std::array<collective::Run, 3> runs;
  for (int member = 0; member < 3; ++member) {
    EXPECT_FALSE(std::ranges::any_of(runs, &collective::Run::done));
    Team& team = job.teams[member];
    team.set_next_tag(INT32_MAX);
    job.ranks[team.members()->world_rank(member)].barrier(runs[member], team);
    ASSERT_TRUE(job.cluster.settle());
  }
  EXPECT_TRUE(job.cluster.run_until([&] { return std::ranges::all_of(runs, &collective::Run::done); }));
  EXPECT_EQ(job.teams[0].take_tag(), 0);
  EXPECT_TRUE(job.ranks[0].tallies().empty());
}

TEST(Mismatch, InABroadcastIsReportedAndWritesNothingPastTheBuffer) {
  for (const std::size_t bytes : {16, 100'000}) {
    Job job({.ranks = 3}, forcing(kBcast, Algorithm::kLinear));
    const std::array<UserBuffer, 3> data{UserBuffer({bytes}, 0), UserBuffer({bytes / 2}, 1),
                                         UserBuffer({bytes + 1}, 2)};
    const auto runs = job.run([&](Collectives& rank, collective::Run& run, Team& team) {
      rank.bcast(run, team, data[team.index()].buffer(), 0);
    });
    const test::Bytes sent = data[0].payload();
    EXPECT_TRUE(!runs[0].truncated && !runs[0].fell_short);
    EXPECT_TRUE(runs[1].truncated && data[1].holds_just(std::span(sent).first(bytes / 2)));
    EXPECT_TRUE(runs[2].fell_short && data[2].holds_just(sent));
  }
}

TEST(Mismatch, InAMembersOwnBlockIsReportedByEveryAlgorithm) {
  for (const Collective collective : {kAllgather, kAlltoall, kGather, kScatter, kGatherv}) {
    for (const Algorithm algorithm : algorithms_for(collective)) {
      Job job({.ranks = 3}, forcing(collective, algorithm));
      const UserBuffer input({collective == kAlltoall || collective == kScatter ? 30U : 10U}, 1);
      std::deque<UserBuffer> outputs;
      const auto runs = job.run([&](Collectives& rank, collective::Run& run, Team& team) {
        const Buffer output = outputs.emplace_back(test::Shape{collective == kScatter ? 8U : 24U}, 2).buffer();
        if (collective == kAllgather) return rank.allgather(run, team, input.buffer(), output);
        if (collective == kAlltoall) return rank.alltoall(run, team, input.buffer(), output);
        if (collective == kGather) return rank.gather(run, team, input.buffer(), output, 0);
        if (collective == kScatter) return rank.scatter(run, team, input.buffer(), output, 0);
        rank.gatherv(run, team, input.buffer(), std::array{output.part(0, 4), output.part(4, 10), output.part(14, 10)},
                     0);
      });
      EXPECT_TRUE(runs[0].truncated) << name_of(collective) << ' ' << name_of(algorithm);
      for (const UserBuffer& output : outputs) EXPECT_TRUE(output.holds_just(output.payload()));
    }
  }
}

TEST(Mismatch, InAReductionIsReportedAndWritesNothingPastTheBuffer) {
  Job job({.ranks = 2}, forcing(kAllreduce, Algorithm::kDirect));
  const std::array<UserBuffer, 2> inputs{UserBuffer({80}, 0), UserBuffer({160}, 1)};
  const std::array<UserBuffer, 2> outputs{UserBuffer({80}, 2), UserBuffer({160}, 3)};
  const auto runs = job.run([&](Collectives& rank, collective::Run& run, Team& team) {
    rank.allreduce(run, team, inputs[team.index()].buffer(), outputs[team.index()].buffer(), sum_of_doubles());
  });
  EXPECT_TRUE(runs[0].truncated && outputs[0].holds_just(outputs[0].payload()));
  EXPECT_TRUE(runs[1].fell_short);
  collective::Run run;
  EXPECT_THROW(job.ranks[0].allreduce(run, job.teams[0], inputs[1].buffer(), outputs[0].buffer(), sum_of_doubles()),
               Error);
}

TEST(Plans, AreReusedAndBoundedAndCallsAreCounted) {
  Job job({.ranks = 2}, forcing(kBcast, Algorithm::kLinear));
  constexpr std::size_t kLarge = 16 << 10;
  std::array<std::array<char, kLarge + 100>, 2> data{};
  const auto broadcast = [&](std::size_t bytes) {
    job.run([&](Collectives& rank, collective::Run& run, Team& team) {
      rank.bcast(run, team, Buffer::of(data[team.index()].data(), bytes), 0);
    });
  };
  for (const std::size_t bytes : {1, 7, 1, 5, 8}) broadcast(bytes);  // Small sizes share by powers of two.
  EXPECT_EQ(job.teams[0].plans().size(), 2U);
  for (std::size_t bytes = 0; bytes < 100; ++bytes) broadcast(kLarge + bytes);
  EXPECT_EQ(job.teams[0].plans().size(), PlanCache::kMostPlans);
  const std::vector<Collectives::Tally> tallies = job.ranks[1].tallies();
  ASSERT_EQ(tallies.size(), 1U);
  EXPECT_TRUE(tallies[0].collective == kBcast && tallies[0].algorithm == Algorithm::kLinear);
  EXPECT_EQ(tallies[0].calls, 105U);
}

}  // namespace
}  // namespace fairlead::collective
