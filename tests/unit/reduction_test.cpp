#include "datatype/reduction.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <bit>
#include <boost/multiprecision/cpp_int.hpp>
#include <cfenv>
#include <cfloat>
#include <cmath>
#include <functional>
#include <vector>

#include "datatype/exact_sum.h"
#include "datatype/machine_types.h"
#include "support/bytes.h"
#include "support/dice.h"

namespace fairlead::test {
namespace {

using Big = boost::multiprecision::number<boost::multiprecision::cpp_int_backend<>, boost::multiprecision::et_off>;
using enum Operator;
using enum Scalar;

Uint128 bit(int index) { return Uint128{1} << index; }
Uint128 random_bits(Dice& dice) {
  const Uint128 high = dice.next();
  return high << 64 | dice.next();
}

template <typename T>
Uint128 to_bits(T value) {
  Uint128 bits = 0;
  store_packed(&bits, 0, value);
  return bits;
}

/// A machine number, whose values the tests hold as bits.
struct Number {
  std::size_t size = 0;
  bool is_signed = false;
  int precision = 0;  ///< 0 for an integer.
  int exponent_bits = 0;
  Uint128 (*compute)(char op, Uint128 a, Uint128 b) = nullptr;

  int stored_bits() const { return precision == 64 ? 64 : precision - 1; }
  int top_exponent() const { return (1 << exponent_bits) - 1; }
  Uint128 sign() const { return bit(precision == 0 ? 8 * static_cast<int>(size) - 1 : stored_bits() + exponent_bits); }
  Uint128 make(bool negative, int exponent, Uint128 fraction) const {
    return (negative ? sign() : 0) | static_cast<Uint128>(exponent) << stored_bits() |
           (exponent != 0 && precision == 64 ? bit(63) : 0) | fraction % bit(precision - 1);
  }
  Uint128 infinity() const { return make(false, top_exponent(), 0); }
  Uint128 nan() const { return make(false, top_exponent(), bit(precision - 2)); }
  bool is_nan(Uint128 bits) const { return precision != 0 && (bits & ~sign()) > infinity(); }

  /// In the order of the values, with -0 before +0.
  Uint128 key(Uint128 bits) const {
    if (precision != 0 && (bits & sign()) != 0) return ~bits % sign();
    return is_signed ? bits ^ sign() : bits;
  }

  /// A finite float, in units of the least subnormal.
  Big units(Uint128 bits) const {
    const auto exponent = static_cast<int>((bits & ~sign()) >> stored_bits());
    Big value = bits % bit(precision - 1);
    if (exponent != 0) value = (value + Big(bit(precision - 1))) << (exponent - 1);
    return (bits & sign()) != 0 ? -value : value;
  }

  Uint128 read(const std::byte* from) const {
    Uint128 bits = 0;
    std::memcpy(&bits, from, size);
    return bits;
  }
  void write(std::byte* to, Uint128 bits) const { std::memcpy(to, &bits, size); }

  /// Often a value at an edge, or one that has come up before.
  Uint128 any(Dice& dice) const {
    if (precision == 0) {
      const std::array<Uint128, 7> edges{0, 0, 1, 2, sign(), sign() - 1, 2 * sign() - 1};
      return dice.percent(50) ? dice.pick(edges) : random_bits(dice) & (2 * sign() - 1);
    }
    const int one = top_exponent() / 2;
    const std::array exponents{0, 0, 1, one, one, one + 1, one - 9, top_exponent() - 1, top_exponent()};
    const bool negative = dice.percent(50);
    const int exponent = dice.pick(exponents);
    return make(negative, exponent, dice.percent(50) ? 0 : random_bits(dice));
  }
};

template <typename T>
Number floating(int precision, int exponent_bits) {
  return {sizeof(T), true, precision, exponent_bits, [](char op, Uint128 a, Uint128 b) {
            const T x = load_packed<T>(&a);
            const T y = load_packed<T>(&b);
            return to_bits<T>(op == '+' ? x + y : (op == '-' ? x - y : x * y));
          }};
}

const Number kF32 = floating<float>(24, 8);
const Number kF64 = floating<double>(53, 11);
const Number kLong = floating<long double>(LDBL_MANT_DIG, LDBL_MANT_DIG == 53 ? 11 : 15);
const Number kF128 = floating<Quad>(113, 15);
const Number kI32{4, true};
const Number kI64{8, true};

enum Group : std::uint8_t { kInteger, kReal, kComplex, kLogical, kRaw, kPair };

struct Type {
  Scalar scalar;
  Group group;
  Number first;
  Number second{};

  std::size_t size() const { return first.size + second.size; }
};

const std::array<Type, kScalarCount> kTypes{{
    {kInt8, kInteger, {1, true}},
    {kInt16, kInteger, {2, true}},
    {kInt32, kInteger, kI32},
    {kInt64, kInteger, kI64},
    {kInt128, kInteger, {16, true}},
    {kUint8, kInteger, {1}},
    {kUint16, kInteger, {2}},
    {kUint32, kInteger, {4}},
    {kUint64, kInteger, {8}},
    {kUint128, kInteger, {16}},
    {kFloat, kReal, kF32},
    {kDouble, kReal, kF64},
    {kLongDouble, kReal, kLong},
    {kQuad, kReal, kF128},
    {kComplexFloat, kComplex, kF32, kF32},
    {kComplexDouble, kComplex, kF64, kF64},
    {kComplexLongDouble, kComplex, kLong, kLong},
    {kComplexQuad, kComplex, kF128, kF128},
    {kBool, kLogical, {1}},
    {kLogical8, kLogical, {1}},
    {kLogical16, kLogical, {2}},
    {kLogical32, kLogical, {4}},
    {kLogical64, kLogical, {8}},
    {kLogical128, kLogical, {16}},
    {kByte, kRaw, {1}},
    {kInt16Int32, kPair, {2, true}, kI32},
    {kInt32Int32, kPair, kI32, kI32},
    {kInt64Int32, kPair, kI64, kI32},
    {kInt64Int64, kPair, kI64, kI64},
    {kFloatInt32, kPair, kF32, kI32},
    {kDoubleInt32, kPair, kF64, kI32},
    {kLongDoubleInt32, kPair, kLong, kI32},
    {kFloatFloat, kPair, kF32, kF32},
    {kDoubleDouble, kPair, kF64, kF64},
}};

bool standard_allows(Operator op, Group group) {
  if (op == kSum || op == kProduct) return group == kInteger || group == kReal || group == kComplex;
  if (op == kMin || op == kMax) return group == kInteger || group == kReal;
  if (op == kLogicalAnd || op == kLogicalOr || op == kLogicalXor) return group == kInteger || group == kLogical;
  if (op == kMinLoc || op == kMaxLoc) return group == kPair;
  return group == kInteger || group == kRaw;
}

Uint128 arithmetic(const Number& number, char op, Uint128 a, Uint128 b) {
  if (number.precision == 0) return op == '+' ? a + b : a * b;
  const Uint128 result = number.compute(op, a, b);
  return number.is_nan(result) ? number.nan() : result;
}

Uint128 reference(Operator op, const Number& number, Uint128 a, Uint128 b) {
  if (op == kSum || op == kProduct) return arithmetic(number, op == kSum ? '+' : '*', a, b);
  if (op == kLogicalAnd) return a != 0 && b != 0;
  if (op == kLogicalOr) return a != 0 || b != 0;
  if (op == kLogicalXor) return (a == 0) != (b == 0);
  if (op == kBitAnd) return a & b;
  if (op == kBitOr) return a | b;
  if (op == kBitXor) return a ^ b;
  if (number.is_nan(a) || number.is_nan(b)) return number.nan();
  return (number.key(a) < number.key(b)) == (op == kMin || op == kMinLoc) ? a : b;
}

using Element = std::array<Uint128, 2>;

Element reference(Operator op, const Type& type, Element a, Element b) {
  const Number& number = type.first;
  if (type.group == kComplex && op == kProduct) {
    const auto product = [&](int i, int j) { return number.compute('*', a[i], b[j]); };
    return {arithmetic(number, '-', product(0, 0), product(1, 1)),
            arithmetic(number, '+', product(0, 1), product(1, 0))};
  }
  const Uint128 first = reference(op, number, a[0], b[0]);
  if (type.group != kPair) return {first, type.group == kComplex ? reference(op, number, a[1], b[1]) : 0};
  const auto attains = [&](Uint128 value) {
    const bool both_zero = number.precision != 0 && ((value | first) & ~number.sign()) == 0;
    return value == first || both_zero || number.is_nan(value);
  };
  if (attains(a[0]) && attains(b[0])) return {first, reference(kMin, type.second, a[1], b[1])};
  return {first, attains(a[0]) ? a[1] : b[1]};
}

void check_kernels(Operator op, const Type& type, std::size_t count, Dice& dice) {
  const std::size_t skew = dice.below(8);
  Bytes left(skew + count * type.size() + 1);
  Bytes right = left;
  Bytes expected = left;
  const auto any = [&] { return Element{type.first.any(dice), type.second.size == 0 ? 0 : type.second.any(dice)}; };
  for (std::size_t at = skew; at + 1 < left.size(); at += type.size()) {
    const auto write = [&](Bytes& to, Element element) {
      type.first.write(&to[at], element[0]);
      type.second.write(&to[at + type.first.size], element[1]);
    };
    const Element a = any();
    const Element b = any();
    write(left, a);
    write(right, b);
    write(expected, reference(op, type, a, b));
  }

  for (int set = 0; set <= static_cast<int>(best_instruction_set()); ++set) {
    SCOPED_TRACE(set);
    const Kernel kernel = find_kernel(op, type.scalar, static_cast<InstructionSet>(set));
    Bytes out(left.size());
    kernel(&left[skew], &right[skew], &out[skew], count);
    EXPECT_TRUE(same(out, expected));
    out = left;
    kernel(&out[skew], &right[skew], &out[skew], count);
    EXPECT_TRUE(same(out, expected)) << "into the left operand";
    out = left;
    kernel(&right[skew], &out[skew], &out[skew], count);
    EXPECT_TRUE(same(out, expected)) << "swapped, into the right operand";
  }
}

TEST(Reduction, EveryFormGivesTheBitsOfAScalarReference) {
  Dice dice(1);
  for (const Type& type : kTypes) {
    ASSERT_EQ(size_of(type.scalar), type.size());
    for (std::size_t index = 0; index < kOperatorCount; ++index) {
      SCOPED_TRACE(testing::Message() << "scalar " << static_cast<int>(type.scalar) << ", operator " << index);
      const auto op = static_cast<Operator>(index);
      ASSERT_EQ(find_kernel(op, type.scalar) != nullptr, standard_allows(op, type.group));
      if (!standard_allows(op, type.group)) continue;
      for (const std::size_t count : {0, 1, 7, 33, 127, 1001}) check_kernels(op, type, count, dice);
    }
  }
}

using Summands = std::vector<Uint128>;

Uint128 round_to_nearest(const Number& number, const Big& total) {
  const Big magnitude = abs(total);
  const int shift = std::max(0, static_cast<int>(msb(magnitude)) + 1 - number.precision);
  Big mantissa = magnitude >> shift;
  const Big twice_rest = (magnitude - (mantissa << shift)) * 2;
  const Big unit = Big(1) << shift;
  if (twice_rest > unit || (twice_rest == unit && bit_test(mantissa, 0))) ++mantissa;
  const Big rounded = mantissa << shift;
  const int exponent = std::max(0, static_cast<int>(msb(rounded)) + 2 - number.precision);
  if (exponent >= number.top_exponent()) return number.make(total < 0, number.top_exponent(), 0);
  const Uint128 bits = number.make(total < 0, exponent, static_cast<Uint128>(rounded >> std::max(0, exponent - 1)));
  EXPECT_TRUE(abs(number.units(bits)) == rounded);
  return bits;
}

Uint128 reference_sum(const Number& number, const Summands& summands) {
  Big total = 0;
  Uint128 special = 0;
  bool all_minus_zero = !summands.empty();
  for (const Uint128 bits : summands) {
    all_minus_zero = all_minus_zero && bits == number.sign();
    if ((bits & ~number.sign()) >= number.infinity()) {
      special = arithmetic(number, '+', special, bits);
    } else {
      total += number.units(bits);
    }
  }
  if (special != 0) return special;
  if (total == 0) return all_minus_zero ? number.sign() : 0;
  return round_to_nearest(number, total);
}

/// They cluster, cancel, tie, underflow and overflow.
Summands hard_summands(const Number& number, std::size_t count, Dice& dice) {
  const int top = number.top_exponent() - 1;
  const std::array centres{0, number.precision, top / 2, top, static_cast<int>(dice.up_to(top))};
  const std::array spreads{0, 2, number.precision + 1, 3 * number.precision, top};
  const int centre = dice.pick(centres);
  const int spread = dice.pick(spreads);
  const bool sparse = dice.percent(50);
  const unsigned negatives = 50 * static_cast<unsigned>(dice.below(3));
  const unsigned cancelling = dice.percent(50) ? 40 : 0;
  Summands summands;
  if (dice.percent(4)) summands.assign(count - dice.below(2), number.sign());
  while (summands.size() < count) {
    const int distance = dice.percent(30) ? spread : static_cast<int>(dice.up_to(spread));
    const int exponent = std::clamp(centre + (dice.percent(80) ? -distance : distance), 0, top);
    const Uint128 fraction = sparse ? static_cast<Uint128>(dice.below(3)) - 1 : random_bits(dice);
    summands.push_back(number.make(dice.percent(negatives), exponent, fraction));
    if (dice.percent(cancelling)) summands.back() = dice.pick(summands) ^ number.sign();
  }
  while (dice.percent(20)) dice.pick(summands) = number.any(dice);
  return summands;
}

void check_exact_kernel(const Type& type, std::size_t ranks, std::size_t count, int rounding, Dice& dice) {
  const Number& number = type.first;
  std::vector<Bytes> arrays(ranks, Bytes(1 + count * type.size()));
  Bytes expected = arrays[0];
  for (std::size_t at = 1; at < expected.size(); at += number.size) {
    const Summands summands = hard_summands(number, ranks, dice);
    for (std::size_t rank = 0; rank < ranks; ++rank) number.write(&arrays[rank][at], summands[rank]);
    const Uint128 sum = reference_sum(number, summands);
    ASSERT_TRUE(ranks != 2 || sum == arithmetic(number, '+', summands[0], summands[1])) << "the reference is wrong";
    number.write(&expected[at], sum);
  }
  std::vector<const void*> inputs(ranks);
  for (std::size_t rank = 0; rank < ranks; ++rank) inputs[rank] = &arrays[rank][1];
  Bytes& out = dice.pick(arrays);
  std::fesetround(rounding);
  find_exact_kernel(type.scalar)(inputs, &out[1], count);
  EXPECT_EQ(std::fegetround(), rounding);
  std::fesetround(FE_TONEAREST);
  EXPECT_TRUE(same(out, expected));
}

TEST(ExactKernel, RoundsAsArbitraryPrecisionDoesInAnyRoundingMode) {
  Dice dice(2);
  for (const Type& type : kTypes) {
    const bool is_float = type.group == kReal || type.group == kComplex;
    ASSERT_EQ(find_exact_kernel(type.scalar) != nullptr, is_float);
    if (!is_float) continue;
    for (const std::size_t ranks : {1, 2, 3, 4, 9}) {
      SCOPED_TRACE(testing::Message() << "scalar " << static_cast<int>(type.scalar) << ", " << ranks << " ranks");
      check_exact_kernel(type, ranks, type.group == kReal ? 700 : 70, FE_TONEAREST, dice);
      check_exact_kernel(type, ranks, 40, FE_UPWARD, dice);
      for (int i = 0; i < 30; ++i) check_exact_kernel(type, ranks, 3, FE_DOWNWARD, dice);
    }
  }
}

double sum_on_ranks(std::span<const double> values, std::size_t ranks, Dice& dice) {
  ExactSum::State total{};
  for (; ranks != 0; --ranks) {
    ExactSum sum;
    for (int call = 0; call < 2; ++call) {
      const std::size_t share = ranks == 1 && call == 1 ? values.size() : dice.up_to(values.size() / 2);
      sum.add(values.first(share));
      values = values.subspan(share);
    }
    std::ranges::transform(total, sum.state(), total.begin(), std::plus{});
  }
  return ExactSum(total).rounded();
}

TEST(ExactSum, RoundsAsArbitraryPrecisionDoesOnAnyNumberOfRanks) {
  for (std::uint64_t seed = 0; seed < 1500; ++seed) {
    Dice dice(seed);
    const Summands summands = hard_summands(kF64, 1 + dice.below(seed % 25 == 0 ? 20000 : 12), dice);
    const Uint128 expected = reference_sum(kF64, summands);
    std::vector<double> values;
    for (const Uint128& bits : summands) values.push_back(load_packed<double>(&bits));
    for (const std::size_t ranks : {1, 2, 3, 7}) {
      ASSERT_TRUE(to_bits(sum_on_ranks(values, ranks, dice)) == expected) << "seed " << seed << ", ranks " << ranks;
    }
  }
}

TEST(ExactSum, HandlesEachEdgeAmongFewOrManySummands) {
  const double infinity = HUGE_VAL;
  const std::vector<std::pair<std::vector<double>, double>> cases{
      {{-0.0}, -0.0},
      {{-0.0, 0.0}, 0.0},
      {{-1, 1}, 0.0},
      {{1, 0x1p-53}, 1},
      {{1, 0x1p-53, DBL_TRUE_MIN}, 1 + 0x1p-52},
      {{1 + 0x1p-52, 0x1p-53}, 1 + 0x1p-51},
      {{DBL_MIN, -DBL_TRUE_MIN}, 0x0.fffffffffffffp-1022},
      {{DBL_MAX, DBL_MAX, -DBL_MAX}, DBL_MAX},
      {{DBL_MAX, 0x1p970}, infinity},
      {{DBL_MAX, 0x1p970, -DBL_TRUE_MIN}, DBL_MAX},
      {{DBL_MAX, DBL_MAX, -infinity}, -infinity},
      {{infinity, -infinity}, std::nan("")},
      {{1, -std::nan("7")}, std::nan("")},
      {std::vector(1 << 16, 0x1.fffffffffffffp0), 0x1.fffffffffffffp16},
      {std::vector(1 << 14, infinity), infinity},
  };
  for (auto [values, expected] : cases) {
    for (const std::size_t padding : {0, 5001}) {
      values.insert(values.begin(), padding, -0.0);
      ExactSum sum;
      sum.add(values);
      EXPECT_TRUE(to_bits(sum.rounded()) == to_bits(expected)) << sum.rounded() << " should be " << expected;
    }
  }
  EXPECT_TRUE(to_bits(ExactSum().rounded()) == 0);
}

TEST(ExactSum, CombinesAsManyStatesAsItSays) {
  for (const double value : {0x1.fffffffffffffp0, -DBL_TRUE_MIN}) {
    ExactSum one;
    one.add({&value, 1});
    ExactSum::State state = one.state();
    for (std::int64_t& word : state) word *= std::int64_t{1} << 31;
    EXPECT_EQ(ExactSum(state).rounded(), value * 0x1p31);
  }
}

}  // namespace
}  // namespace fairlead::test
