#pragma once

#include <cstddef>
#include <cstdint>

namespace fairlead::test {

/// Seeded choices that are the same with every compiler, which the standard's distributions are not.
class Dice {
 public:
  explicit Dice(std::uint64_t seed) : state_(seed) {}

  /// SplitMix64.
  std::uint64_t next() {
    std::uint64_t bits = state_ += 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return bits ^ bits >> 31;
  }

  std::size_t below(std::size_t limit) { return next() % limit; }
  std::size_t up_to(std::size_t most) { return below(most + 1); }
  bool percent(unsigned chance) { return below(100) < chance; }

  template <typename Items>
  auto& pick(Items& items) {
    return items[below(items.size())];
  }

 private:
  std::uint64_t state_;
};

}  // namespace fairlead::test
