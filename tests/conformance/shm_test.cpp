// What `shm` makes of a slot that something has overwritten.

#include <gtest/gtest.h>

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

}  // namespace
}  // namespace fairlead::test
