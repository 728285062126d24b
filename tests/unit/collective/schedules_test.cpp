#include <gtest/gtest.h>

#include <algorithm>
#include <cfenv>

#include "base/error.h"
#include "support/dice.h"
#include "support/sanitized.h"
#include "unit/collective/proof.h"

namespace fairlead::collective {
namespace {

using enum Collective;
using enum Algorithm;
using test::Dice;
using test::kIsSanitized;
using Levels = std::vector<DomainIds>;

template <typename Function>
DomainIds ids(int size, const Function& id_of) {
  DomainIds all(size);
  for (int member = 0; member < size; ++member) all[member] = static_cast<std::int32_t>(id_of(member));
  return all;
}

DomainIds nodes_of(int size, int each) {
  return ids(size, [each](int member) { return member / each; });
}

/// One node; full nodes; uneven ones; dealt in turn; uneven and interleaved; and those with two levels inside them.
std::vector<Levels> machines(int size, Dice& dice) {
  const auto any_of = [&](std::size_t count) { return ids(size, [&](int) { return dice.below(count); }); };
  int node = 0;
  return {{DomainIds(size)},
          {nodes_of(size, 4)},
          {ids(size, [&](int) { return node += dice.percent(30) ? 1 : 0; })},
          {ids(size, [](int member) { return member % 3; })},
          {any_of(2 + dice.below(6))},
          {any_of(3), any_of(2), any_of(3)}};
}

bool is_eligible(Algorithm algorithm, Proof& proof) { return choose(proof.problem(0), algorithm) == algorithm; }

std::vector<Order> orders_for(const Call& call) {
  if (!call.reduces()) return {Order::kAny};
  return {Order::kTree, Order::kAny, Order::kRank, Order::kExact};
}

class EveryCollective : public testing::TestWithParam<std::size_t> {
 protected:
  const Collective collective_ = static_cast<Collective>(GetParam());
  Dice dice_{GetParam()};

  /// Returns how many calls it could check.
  int check_on(Algorithm algorithm, const Levels& levels) {
    const int size = static_cast<int>(levels.front().size());
    const Topology topology = dice_.percent(50)
                                  ? Topology::random_graph(size, dice_.next())
                                  : Topology::grid({size % 2 == 0 ? 2 : 1, size % 2 == 0 ? size / 2 : size, 1},
                                                   {dice_.percent(70), dice_.percent(50), true});
    Call call{.collective = collective_, .size = size, .topology = &topology};
    const bool is_one_vector = collective_ == kBcast || (call.reduces() && collective_ != kReduceScatter);
    int checked = 0;
    for (const Order order : orders_for(call)) {
      for (const bool in_place : {false, true}) {
        call.root = call.has_root() ? static_cast<int>(dice_.below(size)) : 0;
        call.wants_in_place = in_place;
        call.wants_uneven = dice_.percent(50);
        call.bytes = 1 + dice_.below(is_one_vector ? 3 * size : 2);
        Proof proof({call, levels, order, dice_.percent(50), 1 + dice_.below(2)});
        if (!is_eligible(algorithm, proof)) continue;
        ++checked;
        EXPECT_EQ(proof.fault_in(proof.schedules(algorithm)), "")
            << name_of(algorithm) << " on " << testing::PrintToString(levels) << ", order " << static_cast<int>(order)
            << ", root " << call.root << ", in place " << in_place << ", bytes " << call.bytes;
      }
    }
    return checked;
  }
};

TEST_P(EveryCollective, IsRightOnOneToThirtyThreeRanks) {
  for (const Algorithm algorithm : algorithms_for(collective_)) {
    for (int size = 1; size <= 33; ++size) {
      if (kIsSanitized && size > 9 && size != 17) continue;  // Too slow; the plain build checks the rest.
      int checked = 0;
      for (const Levels& levels : machines(size, dice_)) checked += check_on(algorithm, levels);
      ASSERT_GE(checked, 12) << name_of(algorithm);
      if (HasFailure()) return;
    }
  }
}

TEST_P(EveryCollective, IsRightOn1024Ranks) {
  if (kIsSanitized) GTEST_SKIP() << "a million messages are too slow under a sanitizer; the plain build checks them";
  constexpr int kSize = 1024;
  const Levels uneven = {ids(kSize, [this](int) { return dice_.below(20) + dice_.below(20); })};
  const Topology topology = Topology::grid({2, 16, 32}, {true, true, false});
  Call call{.collective = collective_, .size = kSize, .wants_uneven = true, .topology = &topology};
  call.root = call.has_root() ? 777 : 0;
  for (const Algorithm algorithm : algorithms_for(collective_)) {
    const bool cuts = algorithm == kRing || algorithm == kHalving || algorithm == kSliced;
    const bool is_one_vector = collective_ == kBcast || (call.reduces() && collective_ != kReduceScatter);
    call.bytes = !cuts || !is_one_vector ? 1 : algorithm == kHalving ? kSize + 7 : 67;
    const auto checks = [&](Order order) {
      Proof proof({call, uneven, order});
      if (!is_eligible(algorithm, proof)) return false;
      EXPECT_EQ(proof.fault_in(proof.schedules(algorithm)), "") << name_of(algorithm);
      return true;
    };
    EXPECT_TRUE(std::ranges::any_of(orders_for(call), checks)) << name_of(algorithm);
  }
}

INSTANTIATE_TEST_SUITE_P(Symbolically, EveryCollective, testing::Range(std::size_t{0}, kCollectiveCount),
                         [](const auto& info) { return std::string(name_of(static_cast<Collective>(info.param))); });

Proof::Setting allreduce_on(const DomainIds& nodes, std::size_t bytes, Order order = Order::kTree) {
  return {{.collective = kAllreduce, .size = static_cast<int>(nodes.size()), .bytes = bytes}, {nodes}, order};
}

TEST(Ring, IsTheTextbookOneOnFourRanksAndEightElements) {
  Proof proof(allreduce_on(DomainIds(4), 8));
  const std::vector<Schedule> schedules = proof.schedules(kRing);
  EXPECT_EQ(proof.fault_in(schedules), "");
  for (int me = 0; me < 4; ++me) {
    const auto chunk = [me](Area area, int distance) {
      return Range{area, 0, static_cast<std::size_t>(me + distance + 4) % 4 * 2, 2};
    };
    const auto is = [me](const Step& step, Action action, int distance) {
      return step.action == action && step.peer == (me + distance + 4) % 4;
    };
    const std::vector<Step>& steps = schedules[me].steps;
    ASSERT_EQ(steps.size(), 15U);
    for (int i = 0; i < 3; ++i) {
      EXPECT_TRUE(is(steps[i], Action::kSend, i + 1) && steps[i].from == chunk(Area::kInput, i + 1));
      EXPECT_TRUE(is(steps[3 + i], Action::kReceive, -i - 1));
      EXPECT_EQ(steps[6 + i].action, Action::kReduce);
      const Step& send = steps[9 + 2 * i];
      const Step& receive = steps[10 + 2 * i];
      EXPECT_TRUE(is(send, Action::kSend, 1) && send.from == chunk(Area::kOutput, -i));
      EXPECT_TRUE(is(receive, Action::kReceive, -1) && receive.to == chunk(Area::kOutput, -i - 1) && receive.waits);
    }
    EXPECT_EQ(steps[8].to, chunk(Area::kOutput, 0));
  }
}

TEST(Proof, FindsFaults) {
  const auto fault_after = [](const auto& spoil) {
    Proof proof(allreduce_on(DomainIds(4), 8));
    std::vector<Schedule> schedules = proof.schedules(kDoubling);
    for (Schedule& schedule : schedules) spoil(schedule.steps);
    return proof.fault_in(schedules);
  };
  using Steps = std::vector<Step>;
  EXPECT_EQ(fault_after([](Steps&) {}), "");
  EXPECT_EQ(fault_after([](Steps& steps) { steps[0].waits = true; }), "deadlock");
  EXPECT_EQ(fault_after([](Steps& steps) { steps[1].waits = false; }), "a step races with a transfer");
  EXPECT_EQ(fault_after([](Steps& steps) { steps[0].from.bytes = 7; }), "a message has the wrong size");
  EXPECT_EQ(fault_after([](Steps& steps) { steps[3].action = Action::kCombineLeft; }),
            "member 0 has the wrong value at 0 in block 0");

  Proof barrier({{.collective = kBarrier, .size = 4}, {DomainIds(4)}});
  std::vector<Schedule> hasty = barrier.schedules(kDissemination);
  for (Schedule& schedule : hasty) schedule.steps.resize(2);
  EXPECT_EQ(barrier.fault_in(hasty), "member 0 may leave before all have come");

  Proof any_order(allreduce_on(DomainIds(4), 8, Order::kAny));
  EXPECT_NE(Proof(allreduce_on(DomainIds(4), 8)).fault_in(any_order.schedules(kRing)), "");
}

TEST(Hierarchy, CrossesBetweenTwoNodesOnceEachWay) {
  Dice dice(1);
  for (int size = 2; size <= 33; ++size) {
    DomainIds nodes = ids(size, [&](int) { return dice.below(2); });
    nodes.front() = 1 - nodes.back();
    for (const Algorithm algorithm : {kHalving, kHierarchical, kBinomial}) {
      Proof proof(allreduce_on(nodes, 100));
      ASSERT_EQ(proof.fault_in(proof.schedules(algorithm)), "");
      EXPECT_EQ(proof.bytes_leaving(0), 100U);
      EXPECT_EQ(proof.bytes_leaving(1), 100U);
    }
  }
}

Algorithm choice(const Shape& shape, const DomainIds& nodes, const Model& model = {}) {
  return choose({shape, Placement(std::span(&nodes, 1)), model});
}

Shape sum_of(std::size_t bytes, Order order = Order::kTree) {
  return {.collective = kAllreduce, .order = order, .bytes = bytes, .grain = 8};
}

TEST(Choice, FollowsTheMachine) {
  const Model crowded{.ranks_per_core = 4};
  EXPECT_EQ(choice(sum_of(8), DomainIds(2)), kDirect);
  EXPECT_EQ(choice(sum_of(8), DomainIds(64)), kDoubling);
  EXPECT_EQ(choice(sum_of(8), DomainIds(8), crowded), kDirect);
  EXPECT_EQ(choice({kBarrier}, DomainIds(8), crowded), kDirect);
  EXPECT_EQ(choice(sum_of(1 << 24), nodes_of(4, 2)), kHalving);
  EXPECT_EQ(choice(sum_of(1 << 24, Order::kExact), DomainIds(16)), kSliced);
  EXPECT_EQ(choice({.collective = kAlltoall, .bytes = 256 * 8}, DomainIds(256)), kBruck);
  EXPECT_EQ(choice({.collective = kAlltoall, .bytes = 256 << 20}, DomainIds(256)), kDirect);
}

TEST(Choice, IgnoresTheProgramsRoundingMode) {
  for (int nanoseconds = 50; nanoseconds < 150; ++nanoseconds) {
    Model model;
    model.on_node.fixed = Seconds(nanoseconds * 1e-9);
    const Algorithm usual = choice({kBarrier}, DomainIds(4), model);
    for (const int mode : {FE_UPWARD, FE_DOWNWARD, FE_TOWARDZERO}) {
      std::fesetround(mode);
      const Algorithm chosen = choice({kBarrier}, DomainIds(4), model);
      EXPECT_EQ(std::fegetround(), mode);
      std::fesetround(FE_TONEAREST);
      EXPECT_EQ(chosen, usual) << nanoseconds << " ns";
    }
  }
}

TEST(Choice, GivesShortSchedulesToSmallCallsOnAHundredThousandRanks) {
  const DomainIds nodes = nodes_of(100'000, 100);
  const Placement placement(std::span(&nodes, 1));
  const Model model;
  for (const Collective collective : {kBarrier, kBcast, kReduce, kAllreduce, kScan}) {
    Shape shape = sum_of(collective == kBarrier ? 0 : 8);
    shape.collective = collective;
    const Problem problem{shape, placement, model};
    for (const int member : {0, 54'321, 99'900}) {
      EXPECT_LT(make_schedule(choose(problem), problem, member).steps.size(), 100U) << name_of(collective);
    }
  }
}

TEST(Choice, ForcesOnlyWhatIsEligible) {
  const Placement placement(8);
  const Model model;
  Shape shape{.collective = kReduceScatter, .bytes = 64, .grain = 8};
  EXPECT_EQ(choose({shape, placement, model}, kRing), kRing);
  shape.order = Order::kTree;
  EXPECT_NE(choose({shape, placement, model}, kRing), kRing);
}

TEST(Forced, IgnoresCaseAndSpaces) {
  const Forced forced = Forced::parse(" AllReduce = Ring,\tbcast=binomial, ");
  EXPECT_EQ(forced[kAllreduce], kRing);
  EXPECT_EQ(forced[kBcast], kBinomial);
  EXPECT_EQ(forced[kBarrier], std::nullopt);
  EXPECT_EQ(Forced::parse("")[kAllreduce], std::nullopt);
}

TEST(Forced, NamesTheMistake) {
  for (const auto& [text, expected] : {
           std::pair{"ring", "\"ring\" is not of the form collective=algorithm"},
           {"alreduce=ring", "\"alreduce\" is not a collective; choose from barrier, bcast"},
           {"gather=ring", "\"ring\" is not an algorithm for gather; choose from linear, binomial"},
           {"bcast=", "\"\" is not an algorithm for bcast"},
           {"bcast=ring,bcast=linear", "bcast is named twice"},
       }) {
    try {
      Forced::parse(text);
      ADD_FAILURE() << text << " was accepted";
    } catch (const Error& error) {
      EXPECT_NE(std::string(error.what()).find(expected), std::string::npos) << error.what();
    }
  }
}

}  // namespace
}  // namespace fairlead::collective
