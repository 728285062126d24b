#include "datatype/layout.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include "base/error.h"
#include "datatype/array_layouts.h"
#include "datatype/list_builder.h"
#include "support/bytes.h"
#include "support/dice.h"

namespace fairlead::test {
namespace {

using Offset = std::ptrdiff_t;
using Runs = std::vector<std::pair<Offset, std::size_t>>;

constexpr std::size_t kGiB = std::size_t{1} << 30;

Runs runs_of(const Layout& layout, std::size_t offset, std::size_t bytes) {
  Runs runs;
  layout.for_each_run(offset, bytes, [&](Offset start, std::size_t length) { runs.emplace_back(start, length); });
  return runs;
}

Layout pair_of(const Layout& first, Offset second_at, const Layout& second) {
  ListBuilder list(2);
  list.add(0, 1, first);
  list.add(second_at, 1, second);
  return std::move(list).finish();
}

/// A layout, and its type map: the displacement of every byte.
struct Model {
  Layout layout;
  std::vector<Offset> map;

  void append(Offset at, std::size_t count, const Model& element) {
    for (std::size_t i = 0; i < count; ++i, at += element.layout.extent()) {
      for (const Offset byte : element.map) map.push_back(at + byte);
    }
  }
};

Offset times(std::size_t count, Offset step) { return static_cast<Offset>(count) * step; }

class Generator {
 public:
  explicit Generator(Dice& dice) : dice_(dice) {}

  /// Of about `budget` bytes at most.
  Model any(int depth, std::size_t budget) {
    Model model = depth == 0 ? run(budget) : derived(depth - 1, budget);
    if (dice_.percent(15)) {
      model.layout = model.layout.resized(around(40));
    } else if (dice_.percent(70)) {
      model.layout = model.layout.resized(model.layout.highest() - model.layout.lowest());
    }
    return model;
  }

 private:
  Offset around(std::size_t reach) { return static_cast<Offset>(dice_.up_to(2 * reach)) - static_cast<Offset>(reach); }
  std::size_t few() { return dice_.percent(4) ? 0 : 1 + dice_.below(dice_.percent(80) ? 3 : 24); }

  Model run(std::size_t budget) {
    static constexpr std::array<std::size_t, 8> kCommon{1, 2, 4, 8, 12, 16, 24, 32};
    const std::size_t size = std::min(budget + 1, dice_.percent(70) ? dice_.pick(kCommon) : dice_.below(140));
    Model model{Layout::bytes(size), {}};
    for (std::size_t i = 0; i < size; ++i) model.map.push_back(static_cast<Offset>(i));
    return model;
  }

  Model derived(int depth, std::size_t budget) {
    const std::size_t count = budget < 8 ? 1 : few();
    const std::size_t length = budget < 8 || dice_.percent(50) ? 1 : dice_.below(5);
    const Model element = any(depth, budget / (count * length + 1));
    switch (dice_.below(6)) {
      case 0:
      case 1:
        return vector(count, length, element);
      case 2:
        return indexed(count, length, element);
      case 3:
        return structure(count, depth, budget);
      case 4:
        return subarray(count, element);
      default:
        return cyclic(count, element);
    }
  }

  Model vector(std::size_t count, std::size_t length, const Model& element) {
    const Offset stride = dice_.percent(70) ? around(4) * element.layout.extent() : around(100);
    Model model{Layout::vector(count, length, stride, element.layout), {}};
    for (std::size_t i = 0; i < count; ++i) model.append(times(i, stride), length, element);
    return model;
  }

  Model indexed(std::size_t count, std::size_t length, const Model& element) {
    const bool equal_lengths = dice_.percent(60);
    const bool equal_gaps = dice_.percent(20);
    Model model;
    ListBuilder list(dice_.up_to(count));
    Offset at = around(50);
    for (std::size_t i = 0; i < count; ++i) {
      if (!equal_lengths) length = dice_.below(4);
      list.add(at, length, element.layout);
      model.append(at, length, element);
      at += times(length, element.layout.extent()) + (equal_gaps ? 5 : (dice_.percent(20) ? 0 : around(60)));
    }
    model.layout = std::move(list).finish();
    return model;
  }

  Model structure(std::size_t count, int depth, std::size_t budget) {
    Model model;
    ListBuilder list(count);
    for (std::size_t i = 0; i < count; ++i) {
      const Model field = any(static_cast<int>(dice_.up_to(depth)), budget / (2 * count));
      const std::size_t length = dice_.below(3);
      const Offset at = dice_.percent(30) && !model.map.empty() ? model.map.back() + 1 : around(200);
      list.add(at, length, field.layout);
      model.append(at, length, field);
    }
    model.layout = std::move(list).finish();
    return model;
  }

  Model subarray(std::size_t length, const Model& element) {
    const std::size_t start = dice_.below(3);
    Model model{subarray_dimension(start + length + dice_.below(3), start, length, element.layout), {}};
    model.append(times(start, element.layout.extent()), length, element);
    return model;
  }

  Model cyclic(std::size_t size, const Model& element) {
    const std::size_t block = 1 + dice_.below(4);
    const std::size_t owners = 1 + dice_.below(3);
    const std::size_t owner = dice_.below(owners);
    Model model{cyclic_dimension(size, block, owner, owners, element.layout), {}};
    for (std::size_t i = 0; i < size; ++i) {
      if (i / block % owners == owner) model.append(times(i, element.layout.extent()), 1, element);
    }
    return model;
  }

  Dice& dice_;
};

Runs runs_of(std::span<const Offset> map) {
  Runs runs;
  for (const Offset byte : map) {
    if (runs.empty() || runs.back().first + static_cast<Offset>(runs.back().second) != byte) runs.emplace_back(byte, 0);
    ++runs.back().second;
  }
  return runs;
}

/// `part` is the map of the stream from `offset` on. The memory is no larger than it, so sanitizers see any overrun.
void check_part(const Layout& layout, std::size_t offset, std::span<const Offset> part) {
  ASSERT_EQ(runs_of(layout, offset, part.size()), runs_of(part));
  const auto [lowest, highest] = std::ranges::minmax(part);
  const Bytes source = noise(highest - lowest + 1, offset);
  Bytes expected_memory(source.size());
  Bytes expected_packed;
  for (const Offset byte : part) {
    expected_packed.push_back(source[byte - lowest]);
    expected_memory[byte - lowest] = source[byte - lowest];
  }

  Bytes packed(part.size());
  layout.pack(displaced(source.data(), -lowest), offset, packed.data(), packed.size());
  ASSERT_TRUE(same(packed, expected_packed));
  Bytes memory(source.size());
  layout.unpack(displaced(memory.data(), -lowest), offset, packed.data(), packed.size());
  ASSERT_TRUE(same(memory, expected_memory));
}

void check_against_map(const Model& model, Dice& dice) {
  const Layout& layout = model.layout;
  ASSERT_EQ(layout.size(), model.map.size());
  const std::size_t count = 1 + dice.below(layout.size() < 40 ? 150 : 4);
  Model stream;
  stream.append(0, count, model);
  ASSERT_EQ(layout.is_contiguous(count), runs_of(stream.map).size() <= 1);
  if (model.map.empty()) return;
  ASSERT_EQ(layout.first_offset(), model.map.front());
  ASSERT_EQ(layout.lowest(), std::ranges::min(model.map));
  ASSERT_EQ(layout.highest(), std::ranges::max(model.map) + 1);

  check_part(layout, 0, stream.map);
  for (int i = 0; i < 4; ++i) {
    const std::size_t offset = dice.below(stream.map.size());
    const std::size_t rest = stream.map.size() - offset;
    const std::size_t bytes = 1 + dice.below(i == 0 ? rest : std::min<std::size_t>(rest, 100));
    check_part(layout, offset, std::span(stream.map).subspan(offset, bytes));
  }
}

TEST(Layout, AgreesWithItsTypeMap) {
  for (std::uint64_t seed = 0; seed < 2000 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    check_against_map(Generator(dice).any(static_cast<int>(seed % 5), 1500), dice);
  }
}

TEST(Layout, CopiesBlocksOfEverySize) {
  Dice dice(1);
  for (std::size_t size = 1; size <= 140; ++size) {
    SCOPED_TRACE(size);
    Model run{Layout::bytes(size), {}};
    for (std::size_t i = 0; i < size; ++i) run.map.push_back(static_cast<Offset>(i));
    Model strided{Layout::vector(5, 1, 150, run.layout), {}};
    Model indexed;
    ListBuilder list(5);
    for (std::size_t i = 0; i < 5; ++i) {
      strided.append(times(i, 150), 1, run);
      indexed.append(times(i * i, 150), 1, run);
      list.add(times(i * i, 150), 1, run.layout);
    }
    indexed.layout = std::move(list).finish();
    check_against_map(strided, dice);
    check_against_map(indexed, dice);
  }
}

TEST(Layout, TransposesMatricesWhoseRowsAreAPowerOfTwoLong) {
  Dice dice(1);
  const Model value{Layout::bytes(2), {0, 1}};
  for (const Offset row : {1024, 4096, -4096}) {
    Model column{Layout::vector(70, 1, row, value.layout).resized(2), {}};
    for (std::size_t i = 0; i < 70; ++i) column.append(times(i, row), 1, value);
    Model matrix{Layout::repeat(21, column.layout).resized(42), {}};
    matrix.append(0, 21, column);
    check_against_map(matrix, dice);
  }
}

TEST(Layout, MergesRunsAndStrides) {
  const Layout word = Layout::bytes(8);
  EXPECT_TRUE(Layout::vector(9, 3, 24, word).is_contiguous(1000));
  EXPECT_TRUE(pair_of(word, 8, Layout::bytes(4)).is_contiguous(1000));
  EXPECT_TRUE(Layout::vector(4, 1, 8, word.resized(64)).is_contiguous(1000));
  const Layout row = Layout::vector(10, 1, 16, word);
  EXPECT_EQ(Layout::vector(7, 1, 160, row).depth(), 1U);
  EXPECT_EQ(Layout::repeat(7, row.resized(160)).depth(), 1U);
  EXPECT_EQ(Layout::vector(7, 1, 200, row).depth(), 2U);
}

TEST(Layout, SeeksInATrillionBlocks) {
  const Layout row = Layout::vector(1'000'000, 1, 16, Layout::bytes(8));
  const Layout grid = Layout::vector(1'000'000, 1, -20'000'000, row);
  ASSERT_EQ(grid.size(), 8'000'000'000'000U);
  const Offset last_row = -20'000'000 * Offset{999'999};
  EXPECT_EQ(runs_of(grid, grid.size() - 11, 11), (Runs{{last_row + 15'999'973, 3}, {last_row + 15'999'984, 8}}));
  const std::array<Offset, 3> part{last_row + 15'999'975, last_row + 15'999'984, last_row + 15'999'985};
  check_part(grid, grid.size() - 9, part);
}

TEST(Layout, HasBlocksPastFourGiB) {
  const Layout layout = pair_of(Layout::bytes(5 * kGiB), 5 * kGiB + 2, Layout::bytes(3 * kGiB)).resized(9 * kGiB);
  EXPECT_EQ(runs_of(layout, 8 * kGiB, 8 * kGiB), (Runs{{9 * kGiB, 5 * kGiB}, {14 * kGiB + 2, 3 * kGiB}}));
  const std::array<Offset, 2> part{14 * kGiB - 1, 14 * kGiB + 2};
  check_part(layout, 13 * kGiB - 1, part);
}

TEST(Layout, TakesAbsoluteAddressesFromANullOrigin) {
  const Bytes first = noise(3, 1);
  const Bytes second = noise(5, 2);
  ListBuilder list(2);
  list.add(reinterpret_cast<Offset>(first.data()), 3, Layout::bytes(1));
  list.add(reinterpret_cast<Offset>(second.data()), 5, Layout::bytes(1));
  Bytes packed(8);
  std::move(list).finish().pack(nullptr, 0, packed.data(), packed.size());
  EXPECT_TRUE(same(std::span(packed).first(3), first));
  EXPECT_TRUE(same(std::span(packed).last(5), second));
}

TEST(Layout, CopiesNothingOfAnEmptyType) {
  const Layout empty = Layout::vector(5, 0, 8, Layout::bytes(8)).resized(40);
  empty.pack(nullptr, 0, nullptr, 0);
  empty.unpack(nullptr, 0, nullptr, 0);
  EXPECT_TRUE(empty.is_contiguous(SIZE_MAX));
  EXPECT_TRUE(runs_of(empty, 0, 0).empty());
}

TEST(Layout, KeepsAStructThatGrewFieldByFieldShallow) {
  Model model{Layout::bytes(1), {0}};
  for (Offset field = 1; field < 1200; ++field) {
    model.layout = pair_of(model.layout.shifted(1), -3 * field, Layout::bytes(1));
    for (Offset& byte : model.map) ++byte;
    model.map.push_back(-3 * field);
  }
  EXPECT_LT(model.layout.depth(), 40U);
  Dice dice(1);
  check_against_map(model, dice);
}

TEST(Layout, NestsAsDeeplyAsSizesAllow) {
  Layout layout = Layout::bytes(1);
  for (int level = 0; level < 60; ++level) layout = pair_of(Layout::vector(2, 1, 3, layout), -2, Layout::bytes(1));
  EXPECT_EQ(layout.depth(), 120U);
  const std::array<Offset, 3> part{0, 3, -2};
  check_part(layout, 0, part);
}

TEST(Layout, RefusesWhatOverflows) {
  const Layout large = Layout::bytes(std::size_t{1} << 62);
  EXPECT_THROW(Layout::bytes(SIZE_MAX), Error);
  EXPECT_THROW(Layout::vector(2, 1, 0, large), Error);
  EXPECT_THROW(Layout::vector(4, 1, PTRDIFF_MIN / 2, Layout::bytes(1)), Error);
  EXPECT_THROW(Layout::repeat(2, Layout::bytes(1).resized(PTRDIFF_MAX)), Error);
  EXPECT_THROW(large.shifted(PTRDIFF_MAX), Error);
  EXPECT_THROW(pair_of(large, 0, large), Error);
  EXPECT_THROW(ListBuilder(SIZE_MAX / 4), Error);
  EXPECT_THROW(subarray_dimension(4, 0, 1, large), Error);
}

TEST(Layout, RefusesPartsOutsideTheirArray) {
  EXPECT_THROW(subarray_dimension(4, 2, 3, Layout::bytes(1)), Error);
  EXPECT_THROW(cyclic_dimension(4, 0, 0, 2, Layout::bytes(1)), Error);
  EXPECT_THROW(cyclic_dimension(4, 1, 2, 2, Layout::bytes(1)), Error);
}

}  // namespace
}  // namespace fairlead::test
