#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <span>

namespace fairlead::fuzz {

inline void require(bool holds, const char* rule) {
  if (holds) return;
  std::fprintf(stderr, "a finding: %s\n", rule);
  std::abort();
}

/// A fuzzer's bytes, read as choices. After their end, each is 0.
class Input {
 public:
  Input(const std::uint8_t* data, std::size_t size) : rest_(std::as_bytes(std::span(data, size))) {}

  bool empty() const { return rest_.empty(); }

  std::span<const std::byte> bytes(std::size_t most) {
    const auto taken = rest_.first(std::min(most, rest_.size()));
    rest_ = rest_.subspan(taken.size());
    return taken;
  }

  template <typename Value>
  Value raw() {
    std::array<std::byte, sizeof(Value)> copy{};
    std::ranges::copy(bytes(copy.size()), copy.begin());
    Value value;
    std::memcpy(static_cast<void*>(&value), copy.data(), sizeof value);
    return value;
  }

  /// `limit` is at most 256.
  unsigned below(std::size_t limit) { return raw<std::uint8_t>() % limit; }
  bool flag() { return below(2) != 0; }
  const auto& pick(const auto& choices) { return choices[below(choices.size())]; }

  /// Mostly small, or close to a power of two, or close below 0.
  std::uint64_t number() {
    const unsigned choice = below(256);
    if (choice < 128) return choice % 4;
    if (choice < 160) return raw<std::uint16_t>();
    if (choice < 224) return (std::uint64_t{1} << (choice - 160)) + below(3) - 1;
    return choice < 240 ? ~std::uint64_t{choice - 224} : raw<std::uint64_t>();
  }

 private:
  std::span<const std::byte> rest_;
};

}  // namespace fairlead::fuzz
