#include "support/bytes.h"

#include <algorithm>
#include <cstring>

#include "support/dice.h"

namespace fairlead::test {

Bytes noise(std::size_t size, std::uint64_t seed) {
  Dice dice(seed);
  Bytes bytes(size);
  for (std::size_t at = 0; at < size; at += sizeof seed) {
    const std::uint64_t word = dice.next();
    std::memcpy(&bytes[at], &word, std::min(sizeof word, size - at));
  }
  return bytes;
}

bool same(std::span<const std::byte> left, std::span<const std::byte> right) {
  return left.size() == right.size() && (left.empty() || std::memcmp(left.data(), right.data(), left.size()) == 0);
}

}  // namespace fairlead::test
