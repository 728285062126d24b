#pragma once

#include <boost/container/small_vector.hpp>

#include "host/api.h"

// What the host says about how a datatype was made.

namespace fairlead::host {

struct TypeEnvelope {
  Count integers = 0;
  Count addresses = 0;
  Count large_counts = 0;
  Count types = 0;
  int combiner = MPI_COMBINER_NAMED;

  /// Returns the host's error code.
  int read(MPI_Datatype type);

  bool is_predefined() const {
    return combiner == MPI_COMBINER_NAMED || combiner == MPI_COMBINER_F90_REAL ||
           combiner == MPI_COMBINER_F90_COMPLEX || combiner == MPI_COMBINER_F90_INTEGER;
  }
};

inline int combiner_of(MPI_Datatype type) {
  TypeEnvelope envelope;
  envelope.read(type);
  return envelope.combiner;
}

/// A constructor's arguments, in the lists of MPI_Type_get_contents, even if it was a large-count one.
struct TypeContents {
  boost::container::small_vector<Count, 160> integers;
  boost::container::small_vector<MPI_Aint, 16> addresses;
  boost::container::small_vector<MPI_Datatype, 16> parts;  ///< The caller frees those that are derived.

  /// Returns the host's error code.
  int read(MPI_Datatype type, const TypeEnvelope& envelope);
};

}  // namespace fairlead::host
