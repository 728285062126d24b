#pragma once

#include <cstddef>

#include "base/error.h"

// Arithmetic on the sizes and displacements of a datatype. Operands may be any integers.

namespace fairlead::checked {

[[noreturn]] inline void overflow() {
  throw Error("a datatype's size or displacements do not fit in ", 8 * sizeof(std::ptrdiff_t), " bits");
}

std::ptrdiff_t sum(auto a, auto b) {
  std::ptrdiff_t result = 0;
  if (__builtin_add_overflow(a, b, &result)) overflow();
  return result;
}

std::ptrdiff_t product(auto a, auto b) {
  std::ptrdiff_t result = 0;
  if (__builtin_mul_overflow(a, b, &result)) overflow();
  return result;
}

/// The addresses that something covers.
struct Bounds {
  std::ptrdiff_t lowest;
  std::ptrdiff_t highest;

  Bounds shifted(std::ptrdiff_t by) const { return {sum(lowest, by), sum(highest, by)}; }

  /// Of one or more copies, `step` apart.
  Bounds repeated(std::size_t count, std::ptrdiff_t step) const {
    const std::ptrdiff_t last = product(count - 1, step);
    return last < 0 ? Bounds{sum(lowest, last), highest} : Bounds{lowest, sum(highest, last)};
  }
};

}  // namespace fairlead::checked
