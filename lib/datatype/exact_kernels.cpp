#include <algorithm>
#include <array>
#include <cmath>

#include "base/float_environment.h"
#include "datatype/exact_sum.h"
#include "datatype/fixed_point.h"

namespace fairlead {
namespace {

using exact::FixedPoint;
using Inputs = std::span<const void* const>;

/// Sums one element of any values, in only as many digits as their exponents span.
template <typename T>
void sum_as_integers(Inputs inputs, void* out, std::size_t index) {
  using Format = FloatFormat<T>;
  using Bits = typename Format::Bits;
  exact::Seen seen;
  int lowest = Format::kSpecialExponent;
  int highest = 0;
  for (const void* input : inputs) {
    const exact::Term<T> term(load_packed<Bits>(input, index));
    seen.note(term);
    if (!term.finite || term.mantissa == 0) continue;
    lowest = std::min(lowest, term.position);
    highest = std::max(highest, term.position);
  }

  constexpr std::size_t kWordsOfTerm = 8 * sizeof(Bits) / FixedPoint::kDigitBits + 2;  // One is for carries.
  std::array<std::int64_t, Format::kSpecialExponent / FixedPoint::kDigitBits + kWordsOfTerm> storage;
  const auto words = std::span(storage).first(std::max(0, highest - lowest) / FixedPoint::kDigitBits + kWordsOfTerm);
  std::fill(words.begin(), words.end(), 0);
  FixedPoint total(words, lowest);
  for (const void* input : inputs) {
    const exact::Term<T> term(load_packed<Bits>(input, index));
    if (term.finite && term.mantissa != 0) total.add(term.mantissa, term.position, term.negative);
  }
  store_packed(out, index, total.round<T>(seen));
}

/// Knuth's two-sum: adds `value` to `sum`, and returns exactly what rounding lost; or NaN, after an overflow.
template <typename T>
T add_and_lose(T& sum, T value) {
  const T before = sum;
  sum += value;
  const T taken = sum - before;
  return (before - (sum - taken)) + (value - taken);
}

constexpr std::size_t kTile = 128;

/// Keeps each element as a sum and a sum of rounding errors. Unless the second also lost something, which takes
/// exponents far apart, the two hold the exact total, and adding them rounds it correctly.
template <typename T>
[[gnu::noinline]] void sum_tile(Inputs inputs, void* out, std::size_t first, std::size_t count) {
  std::array<T, kTile> sums;
  std::array<T, kTile> errors;
  std::array<T, kTile> lost;
  for (std::size_t i = 0; i < count; ++i) {
    sums[i] = load_packed<T>(inputs[0], first + i);
    errors[i] = add_and_lose(sums[i], load_packed<T>(inputs[1], first + i));
    lost[i] = errors[i] * 0;  // NaN unless all is finite.
  }
  for (const void* input : inputs.subspan(2)) {
    for (std::size_t i = 0; i < count; ++i) {
      lost[i] += std::abs(add_and_lose(errors[i], add_and_lose(sums[i], load_packed<T>(input, first + i))));
    }
  }
  for (std::size_t i = 0; i < count; ++i) {
    if (lost[i] == 0) {
      store_packed<T>(out, first + i, sums[i] - (0 - errors[i]));  // Adding an error of +0 would spoil a sum of -0.
    } else {
      sum_as_integers<T>(inputs, out, first + i);
    }
  }
}

template <typename T, std::size_t kLanes>
void sum_exactly(Inputs inputs, void* out, std::size_t count) {
  count *= kLanes;
  // Tiles pay only where the processor adds T itself, and there is enough work to be worth changing its settings.
  if constexpr (FloatFormat<T>::kPrecision <= 64) {
    constexpr std::size_t kFewestForTiles = 8;
    if (count >= kFewestForTiles && inputs.size() > 1) {
      const DefaultFloatEnvironment environment;
      for (std::size_t first = 0; first < count; first += kTile) {
        sum_tile<T>(inputs, out, first, std::min(kTile, count - first));
      }
      return;
    }
  }
  for (std::size_t i = 0; i < count; ++i) sum_as_integers<T>(inputs, out, i);
}

}  // namespace

ExactKernel find_exact_kernel(Scalar scalar) {
  switch (scalar) {
    case Scalar::kFloat:
      return sum_exactly<float, 1>;
    case Scalar::kDouble:
      return sum_exactly<double, 1>;
    case Scalar::kLongDouble:
      return sum_exactly<long double, 1>;
    case Scalar::kQuad:
      return sum_exactly<Quad, 1>;
    case Scalar::kComplexFloat:
      return sum_exactly<float, 2>;
    case Scalar::kComplexDouble:
      return sum_exactly<double, 2>;
    case Scalar::kComplexLongDouble:
      return sum_exactly<long double, 2>;
    case Scalar::kComplexQuad:
      return sum_exactly<Quad, 2>;
    default:
      return nullptr;
  }
}

}  // namespace fairlead
