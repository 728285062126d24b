#include "datatype/reduction.h"

#include <array>

#include "datatype/machine_types.h"
#include "datatype/operators.h"

namespace fairlead {
namespace {

using namespace operators;

// Every form is this one loop, vectorised by the compiler for its instruction set. Operands coincide or are disjoint,
// so no iteration depends on another.
#ifdef __clang__
#pragma clang diagnostic ignored "-Wpass-failed"
#define FAIRLEAD_INDEPENDENT_ITERATIONS _Pragma("clang loop vectorize(assume_safety)")
#else
#define FAIRLEAD_INDEPENDENT_ITERATIONS _Pragma("GCC ivdep")
#endif

template <typename Op, typename T>
[[gnu::always_inline]] inline void loop(const void* left, const void* right, void* out, std::size_t count) {
  FAIRLEAD_INDEPENDENT_ITERATIONS
  for (std::size_t i = 0; i < count; ++i) {
    store_packed<T>(out, i, Op::apply(load_packed<T>(left, i), load_packed<T>(right, i)));
  }
}

template <typename Op, typename T>
[[gnu::noinline]] void portable(const void* left, const void* right, void* out, std::size_t count) {
  loop<Op, T>(left, right, out, count);
}

#ifdef __x86_64__
template <typename Op, typename T>
[[gnu::target("avx2")]] void avx2(const void* left, const void* right, void* out, std::size_t count) {
  loop<Op, T>(left, right, out, count);
}

template <typename Op, typename T>
[[gnu::target("avx512f,avx512bw,avx512dq,avx512vl")]] void avx512(const void* left, const void* right, void* out,
                                                                  std::size_t count) {
  loop<Op, T>(left, right, out, count);
}
#endif

template <Kernel kKernel, std::size_t kLanes>
void in_lanes(const void* left, const void* right, void* out, std::size_t count) {
  kKernel(left, right, out, count * kLanes);
}

/// The kernel for elements that each hold kLanes of T.
template <typename Op, typename T, std::size_t kLanes = 1>
Kernel lanewise([[maybe_unused]] InstructionSet set) {
#ifdef __x86_64__
  if constexpr (sizeof(T) <= 8) {
    if (set == InstructionSet::kAvx512) return in_lanes<avx512<Op, T>, kLanes>;
    if (set == InstructionSet::kAvx2) return in_lanes<avx2<Op, T>, kLanes>;
  }
#endif
  return in_lanes<portable<Op, T>, kLanes>;
}

template <typename T>
void complex_product(const void* left, const void* right, void* out, std::size_t count) {
  for (std::size_t i = 0; i < 2 * count; i += 2) {
    const T a = load_packed<T>(left, i);
    const T b = load_packed<T>(left, i + 1);
    const T c = load_packed<T>(right, i);
    const T d = load_packed<T>(right, i + 1);
    // Volatile, as GCC 12's vectoriser fuses this pattern in spite of -ffp-contract=off.
    const volatile T ac = a * c;
    const volatile T bd = b * d;
    const volatile T ad = a * d;
    const volatile T bc = b * c;
    store_packed(out, i, without_payload<T>(ac - bd));
    store_packed(out, i + 1, without_payload<T>(ad + bc));
  }
}

template <typename Op, typename Value, typename Location>
void located(const void* left, const void* right, void* out, std::size_t count) {
  constexpr std::size_t kSize = sizeof(Value) + sizeof(Location);
  for (std::size_t at = 0; at < count * kSize; at += kSize) {
    const std::byte* first = static_cast<const std::byte*>(left) + at;
    const std::byte* second = static_cast<const std::byte*>(right) + at;
    const auto a = load_packed<Value>(first);
    const auto b = load_packed<Value>(second);
    const auto i = load_packed<Location>(first + sizeof(Value));
    const auto j = load_packed<Location>(second + sizeof(Value));
    std::byte* result = static_cast<std::byte*>(out) + at;
    store_packed(result, 0, Op::apply(a, b));
    store_packed(result + sizeof(Value), 0,
                 wins_outright<Op>(a, b) ? i : (wins_outright<Op>(b, a) ? j : Min::apply(i, j)));
  }
}

template <std::size_t kSize>
Kernel for_bits(Operator op, InstructionSet set) {
  if (op == Operator::kBitAnd) return lanewise<BitAnd, std::byte, kSize>(set);
  if (op == Operator::kBitOr) return lanewise<BitOr, std::byte, kSize>(set);
  if (op == Operator::kBitXor) return lanewise<BitXor, std::byte, kSize>(set);
  return nullptr;
}

template <typename Unsigned>
Kernel for_logical(Operator op, InstructionSet set) {
  if (op == Operator::kLogicalAnd) return lanewise<LogicalAnd, Unsigned>(set);
  if (op == Operator::kLogicalOr) return lanewise<LogicalOr, Unsigned>(set);
  if (op == Operator::kLogicalXor) return lanewise<LogicalXor, Unsigned>(set);
  return nullptr;
}

template <typename T, typename Wrapping = T>
Kernel for_number(Operator op, InstructionSet set) {
  if (op == Operator::kSum) return lanewise<Sum, Wrapping>(set);
  if (op == Operator::kProduct) return lanewise<Product, Wrapping>(set);
  if (op == Operator::kMin) return lanewise<Min, T>(set);
  if (op == Operator::kMax) return lanewise<Max, T>(set);
  return nullptr;
}

template <typename T, typename Unsigned>
Kernel for_integer(Operator op, InstructionSet set) {
  if (const Kernel kernel = for_number<T, Unsigned>(op, set)) return kernel;
  if (const Kernel kernel = for_logical<Unsigned>(op, set)) return kernel;
  return for_bits<sizeof(T)>(op, set);
}

template <typename T>
Kernel for_complex(Operator op, InstructionSet set) {
  if (op == Operator::kSum) return lanewise<Sum, T, 2>(set);
  if (op == Operator::kProduct) return complex_product<T>;
  return nullptr;
}

template <typename Value, typename Location>
Kernel for_pair(Operator op, InstructionSet) {
  if (op == Operator::kMinLoc) return located<Min, Value, Location>;
  if (op == Operator::kMaxLoc) return located<Max, Value, Location>;
  return nullptr;
}

struct Family {
  Scalar scalar;
  std::size_t size;
  Kernel (*find)(Operator, InstructionSet);
};

constexpr std::array<Family, kScalarCount> kFamilies{{
    {Scalar::kInt8, 1, for_integer<std::int8_t, std::uint8_t>},
    {Scalar::kInt16, 2, for_integer<std::int16_t, std::uint16_t>},
    {Scalar::kInt32, 4, for_integer<std::int32_t, std::uint32_t>},
    {Scalar::kInt64, 8, for_integer<std::int64_t, std::uint64_t>},
    {Scalar::kInt128, 16, for_integer<Int128, Uint128>},
    {Scalar::kUint8, 1, for_integer<std::uint8_t, std::uint8_t>},
    {Scalar::kUint16, 2, for_integer<std::uint16_t, std::uint16_t>},
    {Scalar::kUint32, 4, for_integer<std::uint32_t, std::uint32_t>},
    {Scalar::kUint64, 8, for_integer<std::uint64_t, std::uint64_t>},
    {Scalar::kUint128, 16, for_integer<Uint128, Uint128>},
    {Scalar::kFloat, 4, for_number<float>},
    {Scalar::kDouble, 8, for_number<double>},
    {Scalar::kLongDouble, sizeof(long double), for_number<long double>},
    {Scalar::kQuad, 16, for_number<Quad>},
    {Scalar::kComplexFloat, 8, for_complex<float>},
    {Scalar::kComplexDouble, 16, for_complex<double>},
    {Scalar::kComplexLongDouble, 2 * sizeof(long double), for_complex<long double>},
    {Scalar::kComplexQuad, 32, for_complex<Quad>},
    {Scalar::kBool, 1, for_logical<std::uint8_t>},
    {Scalar::kLogical8, 1, for_logical<std::uint8_t>},
    {Scalar::kLogical16, 2, for_logical<std::uint16_t>},
    {Scalar::kLogical32, 4, for_logical<std::uint32_t>},
    {Scalar::kLogical64, 8, for_logical<std::uint64_t>},
    {Scalar::kLogical128, 16, for_logical<Uint128>},
    {Scalar::kByte, 1, for_bits<1>},
    {Scalar::kInt16Int32, 6, for_pair<std::int16_t, std::int32_t>},
    {Scalar::kInt32Int32, 8, for_pair<std::int32_t, std::int32_t>},
    {Scalar::kInt64Int32, 12, for_pair<std::int64_t, std::int32_t>},
    {Scalar::kInt64Int64, 16, for_pair<std::int64_t, std::int64_t>},
    {Scalar::kFloatInt32, 8, for_pair<float, std::int32_t>},
    {Scalar::kDoubleInt32, 12, for_pair<double, std::int32_t>},
    {Scalar::kLongDoubleInt32, sizeof(long double) + 4, for_pair<long double, std::int32_t>},
    {Scalar::kFloatFloat, 8, for_pair<float, float>},
    {Scalar::kDoubleDouble, 16, for_pair<double, double>},
}};

constexpr bool families_are_in_order() {
  for (std::size_t i = 0; i < kFamilies.size(); ++i) {
    if (static_cast<std::size_t>(kFamilies[i].scalar) != i) return false;
  }
  return true;
}
static_assert(families_are_in_order());

InstructionSet detect_instruction_set() {
#ifdef __x86_64__
  __builtin_cpu_init();
  if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
      __builtin_cpu_supports("avx512vl")) {
    return InstructionSet::kAvx512;
  }
  if (__builtin_cpu_supports("avx2")) return InstructionSet::kAvx2;
#endif
  return InstructionSet::kPortable;
}

}  // namespace

std::size_t size_of(Scalar scalar) { return kFamilies[static_cast<std::size_t>(scalar)].size; }

InstructionSet best_instruction_set() {
  static const InstructionSet best = detect_instruction_set();
  return best;
}

Kernel find_kernel(Operator op, Scalar scalar, InstructionSet set) {
  return kFamilies[static_cast<std::size_t>(scalar)].find(op, set);
}

}  // namespace fairlead
