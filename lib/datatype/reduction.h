#pragma once

#include <cstddef>
#include <cstdint>

namespace fairlead {

enum class Operator : std::uint8_t {
  kSum,
  kProduct,
  kMin,
  kMax,
  kLogicalAnd,
  kLogicalOr,
  kLogicalXor,
  kBitAnd,
  kBitOr,
  kBitXor,
  kMinLoc,
  kMaxLoc,
};
inline constexpr std::size_t kOperatorCount = static_cast<std::size_t>(Operator::kMaxLoc) + 1;

/// The machine types behind MPI's predefined datatypes.
enum class Scalar : std::uint8_t {
  // Integers take the logical operators, as C's do. The standard denies those to Fortran's integers and to
  // MPI_AINT, MPI_OFFSET and MPI_COUNT, which only the caller can tell apart.
  kInt8,
  kInt16,
  kInt32,
  kInt64,
  kInt128,
  kUint8,
  kUint16,
  kUint32,
  kUint64,
  kUint128,
  kFloat,
  kDouble,
  kLongDouble,  ///< Takes sizeof(long double) bytes when packed. Results have zeros in any padding.
  kQuad,        ///< IEEE binary128: Fortran's REAL*16.
  kComplexFloat,
  kComplexDouble,
  kComplexLongDouble,
  kComplexQuad,
  // Anything but 0 is true, and results are 0 or 1. Logicals are named by their bits.
  kBool,
  kLogical8,
  kLogical16,
  kLogical32,
  kLogical64,
  kLogical128,
  kByte,
  // A value, then its location, with no hole between or after them.
  kInt16Int32,
  kInt32Int32,
  kInt64Int32,
  kInt64Int64,
  kFloatInt32,
  kDoubleInt32,
  kLongDoubleInt32,
  kFloatFloat,
  kDoubleDouble,
};
inline constexpr std::size_t kScalarCount = static_cast<std::size_t>(Scalar::kDoubleDouble) + 1;

/// Bytes of one packed element.
std::size_t size_of(Scalar scalar);

/// out[i] = left[i] op right[i], for `count` packed elements of any alignment. `out` may be `left` or `right`, and
/// must not overlap them otherwise.
///
/// The bits of a result depend neither on the instruction set nor on the order of the two operands:
/// - Integers wrap. A complex product is (ac - bd) + (ad + bc)i, with every step rounded.
/// - A floating-point result that is NaN is the positive quiet NaN without payload.
/// - The minimum or maximum with a NaN is NaN, and -0 is less than +0.
/// - For kMinLoc and kMaxLoc, a NaN beats every number. Equal values (-0 and +0, or two NaNs) give the lower location,
///   with the minimum or maximum of the values.
using Kernel = void (*)(const void* left, const void* right, void* out, std::size_t count);

enum class InstructionSet : std::uint8_t { kPortable, kAvx2, kAvx512 };

/// The widest that this processor runs. It also runs those before it.
InstructionSet best_instruction_set();

/// Null if the standard forbids the operator on that type.
Kernel find_kernel(Operator op, Scalar scalar, InstructionSet set = best_instruction_set());

}  // namespace fairlead
