#pragma once

#include <bit>
#include <cstddef>

namespace fairlead {

/// For recycling the buffers of fragments. Sizes double from class to class, so a small fragment holds little.
template <std::size_t kSmallest>
struct SizeClasses {
  static constexpr std::size_t kHeadroom = 64;  ///< Keeps a power of two and its header in one class.

  static constexpr std::size_t of(std::size_t bytes) {
    return bytes <= kHeadroom ? 0 : std::bit_width((bytes - kHeadroom - 1) / kSmallest);
  }
  static constexpr std::size_t room(std::size_t size_class) { return (kSmallest << size_class) + kHeadroom; }
};

}  // namespace fairlead
