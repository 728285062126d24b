#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "datatype/reduction.h"

// Sums that are rounded once, to nearest with ties to even, and so depend on no order or grouping. Only the final
// result can overflow. A NaN, or infinities of both signs, give the positive quiet NaN without payload. A zero is
// negative only if there are summands and all of them are -0.

namespace fairlead {

/// The exact sum of fewer than 2^63 doubles.
class ExactSum {
 public:
  static constexpr std::size_t kWords = 73;
  /// All zeros for no summands. Adding up to 2^31 states, word by word, gives the state of all their summands.
  using State = std::array<std::int64_t, kWords>;

  ExactSum() = default;
  explicit ExactSum(const State& state);

  /// Fastest with thousands of values at a time.
  void add(std::span<const double> values);

  const State& state() const { return state_; }
  double rounded() const;

 private:
  State state_{};
};

/// out[i] = the sum of inputs[0][i], inputs[1][i]..., for `count` packed elements of any alignment. There are 1 to
/// 2^30 inputs. `out` may be one of them, and must not overlap them otherwise.
using ExactKernel = void (*)(std::span<const void* const> inputs, void* out, std::size_t count);

/// Null unless `scalar` is a real or complex floating-point type.
ExactKernel find_exact_kernel(Scalar scalar);

}  // namespace fairlead
