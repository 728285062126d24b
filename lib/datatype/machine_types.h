#pragma once

#include <cfloat>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>

namespace fairlead {

__extension__ using Int128 = __int128;
__extension__ using Uint128 = unsigned __int128;

#if LDBL_MANT_DIG == 113
using Quad = long double;
#else
__extension__ using Quad = __float128;
#endif

static_assert(LDBL_MANT_DIG == 53 || LDBL_MANT_DIG == 64 || LDBL_MANT_DIG == 113,
              "long double must be an IEEE format or x87's");

template <typename T>
inline constexpr bool kIsFloat = std::is_floating_point_v<T> || std::is_same_v<T, Quad>;

/// x87's format stores its leading bit, and fills only 10 of its bytes.
template <typename T>
inline constexpr bool kIsX87 = std::is_same_v<T, long double> && (LDBL_MANT_DIG == 64);

/// The bits of a floating-point type.
template <typename T>
struct FloatFormat {
  using Bits =
      std::conditional_t<sizeof(T) == 4, std::uint32_t, std::conditional_t<sizeof(T) == 8, std::uint64_t, Uint128>>;

  static constexpr int kPrecision = kIsX87<T> ? 64 : sizeof(T) == 4 ? 24 : sizeof(T) == 8 ? 53 : 113;
  static constexpr int kExponentBits = sizeof(T) == 4 ? 8 : sizeof(T) == 8 ? 11 : 15;
  static constexpr int kExponentShift = kIsX87<T> ? kPrecision : kPrecision - 1;
  static constexpr int kSpecialExponent = (1 << kExponentBits) - 1;

  static constexpr Bits kSign = Bits{1} << (kExponentShift + kExponentBits);
  static constexpr Bits kLeadingBit = Bits{1} << (kPrecision - 1);
  static constexpr Bits kFraction = kLeadingBit - 1;
  static constexpr Bits kInfinity = (Bits{kSpecialExponent} << kExponentShift) | kLeadingBit;
  static constexpr Bits kNan = kInfinity | (kLeadingBit >> 1);
};

/// Reads element `index` of an array of any alignment.
template <typename T>
[[gnu::always_inline]] inline T load_packed(const void* array, std::size_t index = 0) {
  T value;
  std::memcpy(&value, static_cast<const std::byte*>(array) + index * sizeof(T), sizeof(T));
  return value;
}

/// Writes zeros to any padding.
template <typename T>
[[gnu::always_inline]] inline void store_packed(void* array, std::size_t index, T value) {
  constexpr std::size_t kUsed = kIsX87<T> ? 10 : sizeof(T);
  std::byte* to = static_cast<std::byte*>(array) + index * sizeof(T);
  std::memcpy(to, &value, kUsed);
  if constexpr (kUsed < sizeof(T)) std::memset(to + kUsed, 0, sizeof(T) - kUsed);
}

}  // namespace fairlead
