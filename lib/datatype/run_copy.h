#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

// Copies of short runs, where a call of memcpy would cost more than the copy. None touches a byte outside its run.

namespace fairlead::run_copy {

template <std::size_t kBytes>
struct Exactly {
  void operator()(std::byte* to, const std::byte* from, std::size_t) const { std::memcpy(to, from, kBytes); }
};

/// From kBytes to twice as many, as two moves that may overlap.
template <std::size_t kBytes>
struct UpToTwice {
  void operator()(std::byte* to, const std::byte* from, std::size_t bytes) const {
    std::memcpy(to, from, kBytes);
    std::memcpy(to + bytes - kBytes, from + bytes - kBytes, kBytes);
  }
};

struct Long {
  void operator()(std::byte* to, const std::byte* from, std::size_t bytes) const { std::memcpy(to, from, bytes); }
};

/// Any size but 0.
struct Any {
  [[gnu::always_inline]] void operator()(std::byte* to, const std::byte* from, std::size_t bytes) const {
    if (bytes <= 16) {
      if (bytes >= 8) return UpToTwice<8>{}(to, from, bytes);
      if (bytes >= 4) return UpToTwice<4>{}(to, from, bytes);
      if (bytes >= 2) return UpToTwice<2>{}(to, from, bytes);
      return Exactly<1>{}(to, from, bytes);
    }
    if (bytes <= 32) return UpToTwice<16>{}(to, from, bytes);
    if (bytes <= 64) return UpToTwice<32>{}(to, from, bytes);
    Long{}(to, from, bytes);
  }
};

/// Calls `loop` with the best copier for runs that all have this size, which is not 0.
template <typename Loop>
void with_copier(std::size_t bytes, Loop loop) {
  switch (bytes) {
    case 1:
      return loop(Exactly<1>{});
    case 2:
      return loop(Exactly<2>{});
    case 3:
      return loop(Exactly<3>{});
    case 4:
      return loop(Exactly<4>{});
    case 8:
      return loop(Exactly<8>{});
    case 16:
      return loop(Exactly<16>{});
    default:
      break;
  }
  if (bytes < 8) return loop(UpToTwice<4>{});
  if (bytes < 16) return loop(UpToTwice<8>{});
  if (bytes <= 32) return loop(UpToTwice<16>{});
  if (bytes <= 64) return loop(UpToTwice<32>{});
  if (bytes <= 128) return loop(UpToTwice<64>{});
  loop(Long{});
}

}  // namespace fairlead::run_copy
