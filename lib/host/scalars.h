#pragma once

#include <cstdint>
#include <optional>

#include "base/handle_map.h"
#include "datatype/reduction.h"
#include "host/api.h"

namespace fairlead::host {

/// What the host's predefined datatypes and operations are to the reduction kernels.
class Scalars {
 public:
  struct Type {
    Scalar scalar;
    bool takes_logic;  ///< The standard denies the logical operations to Fortran's integers, and to MPI_AINT and its
                       ///< like.
  };

  Scalars();

  /// Nothing for a user's operation, MPI_REPLACE or MPI_NO_OP.
  const std::optional<Operator>& operator_of(MPI_Op op) const { return operators_.find(key_of(op)); }

  /// Nothing for a datatype that no predefined operation takes. It is valid.
  std::optional<Type> type_of(MPI_Datatype type) {
    const std::optional<Type>& known = types_.find(key_of(type));
    return known ? known : learn_fortran_kind(type);
  }

 private:
  enum class Family : std::uint8_t { kSigned, kUnsigned, kFortranInteger, kReal, kComplex, kLogical };

  void add(MPI_Datatype type, Scalar scalar, bool takes_logic = true);
  void add(MPI_Datatype type, Family family);
  std::optional<Type> learn_fortran_kind(MPI_Datatype type);

  HandleMap<std::optional<Operator>> operators_;
  HandleMap<std::optional<Type>> types_;
};

}  // namespace fairlead::host
