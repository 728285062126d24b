// What a rank pays in memory for the peers that it never talks to. bench/parts times its polling.

#include <gtest/gtest.h>
#include <malloc.h>

#include <cstdio>

#include "support/busy_pair.h"

namespace fairlead::test {
namespace {

constexpr int kIdlePeers = 100'000;

double heap_of_a_rank(int idle_peers) {
  const auto in_use = [] { return static_cast<double>(mallinfo2().uordblks + mallinfo2().hblkhd); };
  const double before = in_use();
  BusyPair pair(idle_peers);
  pair.tick();
  EXPECT_TRUE(pair.has_exchanged());
  return (in_use() - before) / 2;
}

TEST(IdlePeers, CostAFewBytesEachBesideABusyOne) {
  const double bytes_each = (heap_of_a_rank(kIdlePeers) - heap_of_a_rank(0)) / kIdlePeers;
  if (bytes_each < 1) GTEST_SKIP() << "a sanitizer's heap is not the one that mallinfo2 counts";
  std::printf("%.1f bytes for each idle peer\n", bytes_each);
  EXPECT_LT(bytes_each, 16);
}

}  // namespace
}  // namespace fairlead::test
