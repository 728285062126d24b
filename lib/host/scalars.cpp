#include "host/scalars.h"

#include <array>
#include <cfloat>
#include <utility>

#include "host/recipe.h"

namespace fairlead::host {
namespace {

int bytes_of(MPI_Datatype type) {
  int size = 0;
  api.Type_size(type, &size);
  return size;
}

}  // namespace

Scalars::Scalars() {
  using enum Operator;
  for (const auto& [op, meaning] : std::initializer_list<std::pair<MPI_Op, Operator>>{{MPI_SUM, kSum},
                                                                                      {MPI_PROD, kProduct},
                                                                                      {MPI_MIN, kMin},
                                                                                      {MPI_MAX, kMax},
                                                                                      {MPI_LAND, kLogicalAnd},
                                                                                      {MPI_LOR, kLogicalOr},
                                                                                      {MPI_LXOR, kLogicalXor},
                                                                                      {MPI_BAND, kBitAnd},
                                                                                      {MPI_BOR, kBitOr},
                                                                                      {MPI_BXOR, kBitXor},
                                                                                      {MPI_MINLOC, kMinLoc},
                                                                                      {MPI_MAXLOC, kMaxLoc}}) {
    operators_.set(key_of(op), meaning);
  }

  const auto add_all = [this](Family family, std::initializer_list<MPI_Datatype> types) {
    for (MPI_Datatype type : types) add(type, family);
  };
  // The standard does not reduce MPI_CHAR, but every host does, as a signed integer.
  add_all(Family::kSigned, {MPI_CHAR, MPI_SIGNED_CHAR, MPI_SHORT, MPI_INT, MPI_LONG, MPI_LONG_LONG, MPI_INT8_T,
                            MPI_INT16_T, MPI_INT32_T, MPI_INT64_T});
  add_all(Family::kUnsigned, {MPI_UNSIGNED_CHAR, MPI_UNSIGNED_SHORT, MPI_UNSIGNED, MPI_UNSIGNED_LONG,
                              MPI_UNSIGNED_LONG_LONG, MPI_UINT8_T, MPI_UINT16_T, MPI_UINT32_T, MPI_UINT64_T});
  add_all(Family::kFortranInteger, {MPI_INTEGER, MPI_AINT, MPI_OFFSET, MPI_COUNT});
  add_all(Family::kReal, {MPI_FLOAT, MPI_DOUBLE, MPI_REAL, MPI_DOUBLE_PRECISION});
  add_all(Family::kComplex, {MPI_C_FLOAT_COMPLEX, MPI_C_DOUBLE_COMPLEX, MPI_CXX_FLOAT_COMPLEX, MPI_CXX_DOUBLE_COMPLEX,
                             MPI_COMPLEX, MPI_DOUBLE_COMPLEX});
  add(MPI_LOGICAL, Family::kLogical);
  // A host has these only if its Fortran compiler does.
#ifdef MPI_INTEGER1
  add_all(Family::kFortranInteger, {MPI_INTEGER1, MPI_INTEGER2, MPI_INTEGER4, MPI_INTEGER8});
#endif
#ifdef MPI_INTEGER16
  add(MPI_INTEGER16, Family::kFortranInteger);
#endif
#ifdef MPI_LOGICAL1
  add_all(Family::kLogical, {MPI_LOGICAL1, MPI_LOGICAL2, MPI_LOGICAL4, MPI_LOGICAL8});
#endif
#ifdef MPI_REAL4
  add_all(Family::kReal, {MPI_REAL4, MPI_REAL8});
  add_all(Family::kComplex, {MPI_COMPLEX8, MPI_COMPLEX16});
#endif
#ifdef MPI_REAL16
  add(MPI_REAL16, Family::kReal);
  add(MPI_COMPLEX32, Family::kComplex);
#endif

  using enum Scalar;
  for (const auto& [type, scalar] :
       std::initializer_list<std::pair<MPI_Datatype, Scalar>>{{MPI_LONG_DOUBLE, kLongDouble},
                                                              {MPI_C_LONG_DOUBLE_COMPLEX, kComplexLongDouble},
                                                              {MPI_CXX_LONG_DOUBLE_COMPLEX, kComplexLongDouble},
                                                              {MPI_C_BOOL, kBool},
                                                              {MPI_CXX_BOOL, kBool},
                                                              {MPI_BYTE, kByte},
                                                              {MPI_SHORT_INT, kInt16Int32},
                                                              {MPI_2INT, kInt32Int32},
                                                              {MPI_LONG_INT, kInt64Int32},
                                                              {MPI_FLOAT_INT, kFloatInt32},
                                                              {MPI_DOUBLE_INT, kDoubleInt32},
                                                              {MPI_LONG_DOUBLE_INT, kLongDoubleInt32},
                                                              {MPI_2INTEGER, kInt32Int32},
                                                              {MPI_2REAL, kFloatFloat},
                                                              {MPI_2DOUBLE_PRECISION, kDoubleDouble}}) {
    add(type, scalar);
  }
}

// A type whose size is not what it should be is left to the host. MPICH makes those that it lacks null.
void Scalars::add(MPI_Datatype type, Scalar scalar, bool takes_logic) {
  if (type == MPI_DATATYPE_NULL || static_cast<std::size_t>(bytes_of(type)) != size_of(scalar)) return;
  types_.set(key_of(type), Type{scalar, takes_logic});
}

void Scalars::add(MPI_Datatype type, Family family) {
  using enum Scalar;
  const auto by_size = [&](std::initializer_list<Scalar> scalars) {
    for (const Scalar scalar : scalars) add(type, scalar, family != Family::kFortranInteger);
  };
  switch (family) {
    case Family::kSigned:
    case Family::kFortranInteger:
      return by_size({kInt8, kInt16, kInt32, kInt64, kInt128});
    case Family::kUnsigned:
      return by_size({kUint8, kUint16, kUint32, kUint64});
    case Family::kReal:
      return by_size({kFloat, kDouble, kQuad});
    case Family::kComplex:
      return by_size({kComplexFloat, kComplexDouble, kComplexQuad});
    case Family::kLogical:
      return by_size({kLogical8, kLogical16, kLogical32, kLogical64});
  }
}

// The types of MPI_Type_create_f90_real and its like count as predefined, and are never freed.
std::optional<Scalars::Type> Scalars::learn_fortran_kind(MPI_Datatype type) {
  const int combiner = combiner_of(type);
  if (combiner == MPI_COMBINER_F90_INTEGER) add(type, Family::kFortranInteger);
  if (combiner == MPI_COMBINER_F90_REAL || combiner == MPI_COMBINER_F90_COMPLEX) {
    const bool real = combiner == MPI_COMBINER_F90_REAL;
    add(type, real ? Family::kReal : Family::kComplex);
    // Two kinds may take 16 bytes, and Fortran picks the less precise one if that will do.
    std::array<int, 2> precision_and_range{};
    api.Type_get_contents(type, 2, 0, 0, precision_and_range.data(), nullptr, nullptr);
    if (precision_and_range[0] <= LDBL_DIG) add(type, real ? Scalar::kLongDouble : Scalar::kComplexLongDouble);
  }
  return types_.find(key_of(type));
}

}  // namespace fairlead::host
