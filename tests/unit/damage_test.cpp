// Fragments of failover and of stripes that make no sense, as if from the peer.

#include <gtest/gtest.h>

#include "support/cluster.h"
#include "support/messages.h"

namespace fairlead::test {
namespace {

using wire::DataHeader, wire::Kind, wire::Lead, wire::LongHeader, wire::PieceHeader, wire::Seal, wire::Shard,
    wire::ShortHeader, wire::Status;

constexpr std::uint8_t kRail = 1;
constexpr std::uint8_t kNoSuchRail = 3;
constexpr std::size_t kOffered = 100'000;

class Damage : public testing::Test {
 protected:
  using Cases = std::vector<std::function<void()>>;

  void SetUp() override { ASSERT_TRUE(job.connect_all()); }

  template <typename... Parts>
  static Bytes joined(const Parts&... parts) {
    Bytes bytes;
    for (const auto part : {std::span<const std::byte>(std::as_bytes(std::span(&parts, 1)))...}) {
      bytes.insert(bytes.end(), part.begin(), part.end());
    }
    return bytes;
  }

  /// From rank 1 to rank 0.
  template <typename... Parts>
  void inject(const Parts&... parts) {
    job.fabric().inject(1, 0, 0, joined(parts...));
  }

  void expect_each_to_end_the_job(const Cases& cases) {
    for (std::size_t i = 0; i < cases.size(); ++i) {
      SCOPED_TRACE(i);
      EXPECT_DEATH((cases[i](), job.step(20)), "a damaged fragment came from rank 1 over fake .near.");
    }
  }

  Cluster job{{.node_of = {0, 1}, .fabric = {.disconnects = true}, .time_per_step = Seconds(1e-3)}};
  const Lead seal{Kind::kSeal, 0};
  const Lead shard{Kind::kShard, 0};
  const Lead status{Kind::kStatus, 0};
  const ShortHeader message{{Kind::kInline, 0}, {}};
};

TEST_F(Damage, OfASealEndsTheJob) {
  const Seal sound{seal, kRail, kRail, 0};
  const Seal counts_no_rail{seal, kRail, kNoSuchRail, 0};
  const Seal counts_the_unsent{seal, kRail, kRail, 1};
  expect_each_to_end_the_job({
      [&] { inject(seal); },
      [&] { inject(sound); },
      [&] { inject(sound, char{}); },
      [&] { inject(sound, message.lead); },
      [&] { inject(sound, sound, message); },
      [&] { inject(counts_no_rail, message); },
      [&] { inject(counts_the_unsent, message); },
  });
}

TEST_F(Damage, OfAShardEndsTheJob) {
  const auto cut = [&](std::uint64_t offset, std::uint32_t total, std::uint32_t rail = kRail) {
    return Shard{shard, offset, total, rail};
  };
  expect_each_to_end_the_job({
      [&] { inject(shard); },
      [&] { inject(cut(0, 8)); },
      [&] { inject(cut(0, sizeof message - 1), message); },
      [&] { inject(cut(1, sizeof message), message); },
      [&] { inject(cut(UINT64_MAX, sizeof message), message); },
      [&] { inject(cut(0, sizeof message, FAIRLEAD_MAX_RAILS + 1), message); },
      [&] { inject(cut(0, 1), char{}); },
      [&] { inject(cut(0, sizeof(Status)), Status{status}); },
      [&] { inject(cut(0, 100), message), inject(cut(0, 8), message.lead); },
  });
}

TEST_F(Damage, OfAStatusEndsTheJob) {
  constexpr std::uint64_t kNone = 0;
  const Status from_no_rail{status, 0, FAIRLEAD_MAX_RAILS + 1, 1};
  expect_each_to_end_the_job({
      [&] { inject(status); },
      [&] { inject(from_no_rail); },
      [&] { inject(Status{status}, char{}); },
      [&] { inject(Status{status}, kNone, kNone + 1); },
      [&] { inject(Status{status}, kNone, kNone, kNone, kNone); },
  });
}

TEST_F(Damage, OfASpreadOfferOrItsDataEndsTheJob) {
  using Label = std::array<std::uint32_t, 2>;  // A rail, and the size of its key.
  const auto label = [](std::uint32_t rail, std::uint32_t key_bytes) { return Label{rail, key_bytes}; };
  const auto data_at = [](std::uint64_t offset) { return DataHeader{{Kind::kData, 0}, offset}; };
  const LongHeader offer{{Kind::kSpread, 0}, {}, 8};
  Incoming receive(job[0], {}, {8}, 1);
  job[0].start(receive);
  job.asleep = 1;
  expect_each_to_end_the_job({
      [&] { inject(offer, char{}); },
      [&] { inject(offer, label(FAIRLEAD_MAX_RAILS + 1, 0)); },
      [&] { inject(offer, label(kRail, 9), std::uint64_t{}); },
      [&] { inject(offer, label(kRail, UINT32_MAX)); },
      [&] { inject(offer, std::array<Label, FAIRLEAD_MAX_RAILS + 1>{}); },
      [&] { inject(offer, label(kRail, 0)), inject(data_at(1), char{}); },
      [&] { inject(offer, label(kRail, 0)), inject(data_at(0), std::uint64_t{}, char{}); },
  });
  job[0].cancel(receive);
}

TEST_F(Damage, OfAPieceGrantEndsTheJob) {
  Outgoing spread(job[0], {}, {kOffered}, 1);
  Outgoing plain(job[0], {}, {kOffered}, 2);
  const Route copy{kRail, Protocol::kCopy, 960};
  job[0].start(spread, 1);
  job[0].start(plain, 1, &copy);
  ASSERT_TRUE(job.settle());
  const auto grant = [&](std::uint64_t number, std::uint64_t offset, std::uint64_t bytes, std::uint64_t rail = kRail) {
    inject(PieceHeader{{Kind::kGrantPiece, number}, offset, bytes, rail});
  };
  const PieceHeader tally_of_no_rail{{Kind::kTally, 0}, 0, 8, kNoSuchRail};
  const LongHeader grant_of_the_whole{{Kind::kGrant, 0}, {}, 8};
  expect_each_to_end_the_job({
      [&] { grant(0, 0, 0); },
      [&] { grant(0, 0, kOffered + 1); },
      [&] { grant(0, kOffered, 1); },
      [&] { grant(0, UINT64_MAX, 2); },
      [&] { grant(0, 8, UINT64_MAX); },
      [&] { grant(0, 0, 8, kNoSuchRail); },
      [&] { grant(1, 0, 8); },
      [&] { grant(2, 0, 8); },
      [&] { inject(tally_of_no_rail); },
      [&] { inject(grant_of_the_whole); },
  });
}

TEST_F(Damage, ThatSplitsAnElementEndsTheJob) {
  Incoming receive(job[0], {}, {16}, 1);
  job[0].start(receive);
  const LongHeader eager{{Kind::kEager, 0}, {}, 16};
  const DataHeader rest{{Kind::kData, 0}, 1};
  expect_each_to_end_the_job({[&] { inject(eager, char{}), inject(rest, char{}); }});
  job[0].cancel(receive);
}

TEST_F(Damage, ThatRefusesAReadBeforeTheRanksHaveMetEndsTheJob) {
  Cluster strangers({.node_of = {0, 1}, .fabric = {.disconnects = true}});
  strangers.asleep = 1;
  strangers.fabric().inject(1, 0, 0, joined(PieceHeader{{Kind::kRefusal, 0}, 0, 0, kRail}));
  EXPECT_DEATH(strangers.step(20), "a damaged fragment came from rank 1");
}

TEST_F(Damage, IsNotWhatRepeatsGapsAndOverlappingShardsAre) {
  job.asleep = 1;
  const Bytes whole = joined(message, std::uint64_t{0x0123456789abcdef});
  const auto inject_shard = [&](std::size_t offset, std::size_t end) {
    Bytes fragment = joined(Shard{shard, offset, static_cast<std::uint32_t>(whole.size()), kRail});
    for (std::size_t at = offset; at < end; ++at) fragment.push_back(whole[at]);
    job.fabric().inject(1, 0, 0, std::move(fragment));
  };
  Incoming receive(job[0], {}, {8}, 1);
  job[0].start(receive);
  inject(Seal{{Kind::kSeal, 1}, kRail, kRail, 0}, message);
  inject_shard(0, 10);
  inject_shard(11, whole.size());
  inject_shard(0, 4);
  job.step(20);
  EXPECT_FALSE(receive.done);

  inject_shard(7, whole.size());
  inject_shard(0, whole.size());
  inject(Seal{seal, kRail, kRail, 0}, message);
  job.step(20);
  EXPECT_TRUE(receive.done && receive.user.holds_just(std::span(whole).last(8)));
  EXPECT_EQ(job[0].probe({0, kAny, kAny}), nullptr);
}

}  // namespace
}  // namespace fairlead::test
