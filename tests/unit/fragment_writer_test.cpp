#include "engine/fragment_writer.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "support/user_buffer.h"

namespace fairlead::test {
namespace {

void lean(FragmentWriter& writer, bool to_streaming, int trials) {
  for (int trial = 0; trial < trials; ++trial) writer.weigh(to_streaming ? 500 : 150, 100);
}

TEST(FragmentWriter, WritesJustThePayloadAtAnyAlignmentInEitherWay) {
  std::mt19937 random(1);
  for (const std::size_t block : {0, 24}) {
    const UserBuffer source({.bytes = 48'000, .block = block}, block);
    const Bytes payload = source.payload();
    const Bytes before = noise(payload.size(), 7);
    for (const bool streaming : {false, true}) {
      FragmentWriter writer;
      for (std::size_t start = 0; start < 130; ++start) {
        const std::size_t offset = random() % 1000, bytes = FragmentWriter::kLeastBytes + random() % 30'000;
        Bytes fragment = before, expected = before;
        std::copy_n(payload.data() + offset, bytes, expected.data() + start);
        lean(writer, streaming, 3);
        writer.write(source.buffer(), offset, fragment.data() + start, bytes);
        ASSERT_TRUE(same(fragment, expected)) << bytes << " bytes from " << offset << " to " << start;
      }
    }
  }
}

TEST(FragmentWriter, ChangesItsWayOnTwoTrialsButNotOnOne) {
  FragmentWriter writer;
  EXPECT_FALSE(writer.streams());
  for (const bool streaming : {true, false, true}) {
    lean(writer, streaming, 1);
    EXPECT_NE(writer.streams(), streaming);
    lean(writer, streaming, 1);
    EXPECT_EQ(writer.streams(), streaming);
    lean(writer, streaming, 1000);
  }
}

}  // namespace
}  // namespace fairlead::test
