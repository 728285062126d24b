#include "datatype/exact_sum.h"

#include <algorithm>
#include <bit>
#include <vector>

#include "datatype/fixed_point.h"

namespace fairlead {
namespace {

using exact::FixedPoint;
using exact::Seen;
using Term = exact::Term<double>;
using Format = FloatFormat<double>;

// A state is the digits of the total, then a count for each member of Seen.
constexpr std::array kFlags{&Seen::nan, &Seen::plus_infinity, &Seen::minus_infinity, &Seen::minus_zero, &Seen::other};
constexpr std::size_t kDigits = ExactSum::kWords - kFlags.size();
static_assert(kDigits * FixedPoint::kDigitBits > Format::kSpecialExponent + Format::kPrecision + 63);

FixedPoint total_of(ExactSum::State& state) { return FixedPoint(std::span(state).first(kDigits)); }

Seen read_flags(const ExactSum::State& state) {
  Seen seen;
  for (std::size_t i = 0; i < kFlags.size(); ++i) seen.*kFlags[i] = state[kDigits + i] != 0;
  return seen;
}

void write_flags(ExactSum::State& state, const Seen& seen) {
  for (std::size_t i = 0; i < kFlags.size(); ++i) state[kDigits + i] = seen.*kFlags[i] ? 1 : 0;
}

Term term_of(double value) { return Term(std::bit_cast<std::uint64_t>(value)); }

void add_one_by_one(std::span<const double> values, FixedPoint total, Seen& seen) {
  for (const double value : values) {
    const Term term = term_of(value);
    seen.note(term);
    if (term.finite) total.add(term.mantissa, term.position, term.negative);
  }
}

/// Adds mantissas to a bin for each sign and exponent, which needs no shift, and empties a bin into the total when it
/// is nearly full. The idea is R. Neal's "large superaccumulator".
class Bins {
 public:
  explicit Bins(FixedPoint total) : total_(total) {}

  /// Returns whether all values were finite. Those that were not are left out.
  bool add_all(std::span<const double> values) {
    std::uint64_t* bins = bins_.data();
    std::size_t i = 0;
    for (; i + kLanes <= values.size(); i += kLanes) {
#pragma GCC unroll 4
      for (std::size_t lane = 0; lane < kLanes; ++lane) add(bins + lane * kLaneWords, values[i + lane]);
    }
    for (; i < values.size(); ++i) add(bins, values[i]);
    for (std::size_t lane = 0; lane < kLanes; ++lane) empty_lane(bins + lane * kLaneWords);
    return all_finite_;
  }

 private:
  // Neighbouring values use different sets of bins, or those of one exponent would wait for each other's stores.
  static constexpr std::size_t kLanes = 4;
  static constexpr std::size_t kBins = std::size_t{2} << Format::kExponentBits;
  // The gap keeps a bin's copies in different cache sets.
  static constexpr std::size_t kLaneWords = kBins + 72;

  [[gnu::always_inline]] void add(std::uint64_t* lane, double value) {
    const auto bits = std::bit_cast<std::uint64_t>(value);
    // The first is the lesser only for zeros and subnormals, which have no leading bit.
    const std::uint64_t mantissa = std::min(bits & ~Format::kSign, (bits & Format::kFraction) | Format::kLeadingBit);
    const std::size_t index = bits >> Format::kExponentShift;
    lane[index] += mantissa;
    if (static_cast<std::int64_t>(lane[index]) < 0) [[unlikely]] {
      empty(lane, index);
    }
  }

  [[gnu::noinline]] void empty(std::uint64_t* lane, std::size_t index) {
    const Term unit(index << Format::kExponentShift);
    if (unit.finite) total_.add(lane[index], unit.position, unit.negative);
    all_finite_ &= unit.finite;
    lane[index] = 0;
  }

  void empty_lane(std::uint64_t* lane) {
    constexpr std::size_t kGroup = 16;
    for (std::size_t group = 0; group < kBins; group += kGroup) {
      std::uint64_t any = 0;
      for (std::size_t i = 0; i < kGroup; ++i) any |= lane[group + i];
      if (any == 0) continue;
      for (std::size_t index = group; index < group + kGroup; ++index) {
        if (lane[index] != 0) empty(lane, index);
      }
    }
  }

  std::vector<std::uint64_t> bins_ = std::vector<std::uint64_t>(kLanes * kLaneWords);
  FixedPoint total_;
  bool all_finite_ = true;
};

void add_through_bins(std::span<const double> values, FixedPoint total, Seen& seen) {
  const bool all_finite = Bins(total).add_all(values);
  for (const double value : values) {
    seen.note(term_of(value));
    if (seen.nan || (all_finite && seen.other)) break;
  }
}

}  // namespace

ExactSum::ExactSum(const State& state) : state_(state) {
  total_of(state_).carry();
  write_flags(state_, read_flags(state_));
}

void ExactSum::add(std::span<const double> values) {
  constexpr std::size_t kFewestForBins = 2048;
  constexpr std::size_t kMostBetweenCarries = std::size_t{1} << 30;
  FixedPoint total = total_of(state_);
  Seen seen = read_flags(state_);
  while (!values.empty()) {
    const std::span<const double> batch = values.first(std::min(values.size(), kMostBetweenCarries));
    if (batch.size() < kFewestForBins) {
      add_one_by_one(batch, total, seen);
    } else {
      add_through_bins(batch, total, seen);
    }
    total.carry();
    values = values.subspan(batch.size());
  }
  write_flags(state_, seen);
}

double ExactSum::rounded() const {
  State scratch = state_;
  return std::bit_cast<double>(total_of(scratch).round<double>(read_flags(state_)));
}

}  // namespace fairlead
