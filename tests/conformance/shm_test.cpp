// What the conformance suite cannot ask of `shm`.

#include <gtest/gtest.h>

#include <set>

#include "shm/rail.h"
#include "support/rail_job.h"

namespace fairlead::test {
namespace {

TEST(Shm, TakesNoLengthOrOffsetOnTrust) {
  const auto& table = *static_cast<const fairlead_transport*>(fairlead_plugin_entry()->table);
  const auto end = static_cast<std::uint32_t>(shm::Geometry(2).segment_bytes());
  const std::vector<std::pair<std::uint32_t, std::uint32_t>> lies = {
      {300, 1}, {300, end - 256}, {300, ~63U}, {shm::Rail::kMaxFragment + 1, 0}, {~0U, 0}};
  // A small fragment is written straight into its slot.
  static decltype(table.reserve) reserve = table.reserve;
  static void* room = nullptr;
  fairlead_transport watched = table;
  watched.reserve = [](fairlead_connection* to, std::size_t bytes) { return room = reserve(to, bytes); };
  for (const auto& [bytes, offset] : lies) {
    RailJob job(watched, 0, 2, 1);
    job.connect_all();
    ASSERT_TRUE(job.send(0, 1, noise(8, 1)));
    auto& slot = *reinterpret_cast<shm::Slot*>(reinterpret_cast<std::uintptr_t>(room) / shm::kLine * shm::kLine);
    slot.bytes = bytes;
    slot.offset = offset;
    job[1].poll();
    EXPECT_TRUE(job[1].from[0].empty() && job[1].lost == std::vector{0}) << bytes << " bytes at " << offset;
  }
}

TEST(Shm, LendsEveryBlockBeforeAnyAgain) {
  constexpr std::size_t kPool = 1 << 20, kLargest = shm::BlockPool::kSizes.size() - 1;
  shm::BlockPool pool(0, kPool);
  const shm::RingWriter<shm::Coherent> ring;
  shm::BlockPool::Loan loan;
  const auto lend_and_recall = [&] {
    const std::uint32_t offset = pool.lend(kLargest, loan, ring)->offset;
    pool.recall(loan);
    return offset;
  };
  std::set<std::uint32_t> lent;
  while (lent.insert(lend_and_recall()).second) continue;
  EXPECT_EQ(lent.size(), 15U);
  EXPECT_LE(*lent.rbegin() + shm::BlockPool::kSizes[kLargest], kPool);
  EXPECT_EQ(lend_and_recall(), *std::next(lent.begin()));
}

}  // namespace
}  // namespace fairlead::test
