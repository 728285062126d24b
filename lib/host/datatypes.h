#pragma once

#include <cstdint>

#include "base/handle_map.h"
#include "datatype/layout.h"
#include "host/api.h"
#include "host/recipe.h"
#include "host/spare_vectors.h"

namespace fairlead::host {

/// The layouts of the datatypes in use. Each is decoded when it is first used, and dropped when it is freed.
class Datatypes {
 public:
  /// `quiet` is a communicator on which the host returns its errors.
  explicit Datatypes(MPI_Comm quiet) : quiet_(quiet) {}

  /// Fails on `comm` unless the datatype is committed.
  const Layout& layout_of(MPI_Datatype type, MPI_Comm comm) {
    const LayoutRef& layout = layouts_.find(key_of(type));
    return layout ? *layout : learn(type, comm);
  }

  void forget(MPI_Datatype type) { layouts_.erase(key_of(type)); }

  void note_commit(MPI_Datatype type);
  /// Whether the type, which the program frees, stays as a spare. If not, the host is to free it.
  bool keep_as_spare(MPI_Datatype type);

  SpareVectors spares;

 private:
  const Layout& learn(MPI_Datatype type, MPI_Comm comm);

  HandleMap<LayoutRef> layouts_;
  MPI_Comm quiet_;
};

}  // namespace fairlead::host
