#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <span>

#include "datatype/machine_types.h"

// Exact arithmetic on floating-point values, as integers in units of their least subnormal. It uses no floating-point
// instruction, so the program's rounding mode and flush-to-zero setting do not matter.

namespace fairlead::exact {

/// A value taken apart. A finite one is mantissa * 2^position.
template <typename T>
struct Term {
  using Format = FloatFormat<T>;
  using Bits = typename Format::Bits;

  explicit Term(Bits bits) : negative((bits & Format::kSign) != 0) {
    const int exponent = static_cast<int>(bits >> Format::kExponentShift) & Format::kSpecialExponent;
    const Bits stored_leading_bit = kIsX87<T> ? bits & Format::kLeadingBit : Format::kLeadingBit;
    finite = exponent != Format::kSpecialExponent;
    mantissa = (bits & Format::kFraction) | (exponent != 0 && finite ? stored_leading_bit : 0);
    position = std::max(exponent, 1) - 1;
  }

  Bits mantissa;  ///< For an infinity, 0.
  int position;
  bool negative;
  bool finite;
};

/// What a sum must know about its summands besides their total.
struct Seen {
  bool nan = false;
  bool plus_infinity = false;
  bool minus_infinity = false;
  bool minus_zero = false;
  bool other = false;

  template <typename T>
  void note(const Term<T>& term) {
    if (term.finite) {
      (term.negative && term.mantissa == 0 ? minus_zero : other) = true;
    } else if (term.mantissa != 0) {
      nan = true;
    } else {
      (term.negative ? minus_infinity : plus_infinity) = true;
    }
  }
};

/// A long integer in words that someone else owns. Each word holds a 32-bit digit, and has room to put off carries.
class FixedPoint {
 public:
  static constexpr int kDigitBits = 32;

  /// The first word counts units of 2^lowest_position.
  explicit FixedPoint(std::span<std::int64_t> words, int lowest_position = 0)
      : words_(words), lowest_position_(lowest_position) {}

  /// Adds less than 2^32 to any word. It touches one word more than Unsigned would fill.
  template <typename Unsigned>
  void add(Unsigned magnitude, int position, bool negative) {
    const auto place = static_cast<unsigned>(position - lowest_position_);
    const std::int64_t sign = negative ? -1 : 1;
    std::size_t index = place / kDigitBits;
    std::uint64_t pending = 0;
    for (unsigned shift = 0; shift < 8 * sizeof(Unsigned); shift += kDigitBits) {
      pending |= std::uint64_t{static_cast<std::uint32_t>(magnitude >> shift)} << (place % kDigitBits);
      words_[index++] += sign * static_cast<std::uint32_t>(pending);
      pending >>= kDigitBits;
    }
    words_[index] += sign * static_cast<std::int64_t>(pending);
  }

  /// Leaves a digit in every word but the last, which has the sign.
  void carry() {
    std::int64_t carried = 0;
    for (std::int64_t& word : words_.first(words_.size() - 1)) {
      carried += word;
      word = static_cast<std::uint32_t>(carried);
      carried >>= kDigitBits;
    }
    words_.back() += carried;
  }

  /// The bits of the sum. It spoils the words.
  template <typename T>
  typename FloatFormat<T>::Bits round(const Seen& seen) {
    using Format = FloatFormat<T>;
    if (seen.nan || (seen.plus_infinity && seen.minus_infinity)) return Format::kNan;
    if (seen.plus_infinity) return Format::kInfinity;
    if (seen.minus_infinity) return Format::kInfinity | Format::kSign;

    const bool negative = take_sign();
    while (!words_.empty() && words_.back() == 0) words_ = words_.first(words_.size() - 1);
    if (words_.empty()) return seen.minus_zero && !seen.other ? Format::kSign : 0;
    return round_magnitude<T>() | (negative ? Format::kSign : 0);
  }

 private:
  bool take_sign() {
    carry();
    if (words_.back() >= 0) return false;
    for (std::int64_t& word : words_) word = -word;
    carry();
    return true;
  }

  int position_of(std::size_t index) const { return lowest_position_ + static_cast<int>(index) * kDigitBits; }

  /// The magnitude in units of 2^position, to nearest with ties to even.
  template <typename Bits>
  Bits nearest_multiple(int position) const {
    Bits halves = 0;
    bool inexact = false;
    for (std::size_t index = 0; index < words_.size(); ++index) {
      const auto digit = static_cast<std::uint64_t>(words_[index]);
      const int shift = position_of(index) - (position - 1);
      if (shift >= 0) {
        halves |= static_cast<Bits>(digit) << shift;
      } else {
        const int dropped = std::min(-shift, kDigitBits);
        halves |= static_cast<Bits>(digit >> dropped);
        inexact |= (digit >> dropped << dropped) != digit;
      }
    }
    const Bits whole = halves >> 1;
    return whole + (halves & (whole | static_cast<Bits>(inexact)) & 1);
  }

  template <typename T>
  typename FloatFormat<T>::Bits round_magnitude() const {
    using Format = FloatFormat<T>;
    using Bits = typename Format::Bits;
    const int width =
        position_of(words_.size() - 1) + static_cast<int>(std::bit_width(static_cast<std::uint64_t>(words_.back())));
    const int position = std::max(0, width - Format::kPrecision);
    const Bits mantissa = nearest_multiple<Bits>(position);
    // The leading bit adds 1 to the exponent; 2 if rounding carried out of it, and 0 for a subnormal.
    const int exponent = position + static_cast<int>(mantissa >> (Format::kPrecision - 1));
    if (exponent >= Format::kSpecialExponent) return Format::kInfinity;
    return static_cast<Bits>(exponent) << Format::kExponentShift | (mantissa & Format::kFraction) |
           (kIsX87<T> && exponent != 0 ? Format::kLeadingBit : 0);
  }

  std::span<std::int64_t> words_;
  int lowest_position_;
};

}  // namespace fairlead::exact
