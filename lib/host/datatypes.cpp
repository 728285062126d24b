#include "host/datatypes.h"

#include "base/error.h"
#include "host/failure.h"
#include "host/layouts.h"

namespace fairlead::host {

void Datatypes::note_commit(MPI_Datatype type) {
  SpareVectors::Vector* vector = spares.find(type);
  if (vector == nullptr) return;
  vector->is_committed = true;
  if (vector->layout) layouts_.set(key_of(type), vector->layout);
}

bool Datatypes::keep_as_spare(MPI_Datatype type) {
  SpareVectors::Vector* vector = spares.find(type);
  return vector != nullptr && spares.keep(*vector);
}

const Layout& Datatypes::learn(MPI_Datatype type, MPI_Comm comm) {
  if (is_null(type, MPI_DATATYPE_NULL)) fail(comm, MPI_ERR_TYPE, "the datatype is MPI_DATATYPE_NULL");
  // MPI has no call that asks whether a datatype is committed, but a send to nobody checks it.
  SpareVectors::Vector* vector = spares.find(type);
  if (vector != nullptr ? !vector->is_committed : api.Send(this, 1, type, MPI_PROC_NULL, 0, quiet_) != MPI_SUCCESS) {
    fail(comm, MPI_ERR_TYPE, "the datatype is not committed");
  }
  try {
    const LayoutRef layout = decode_layout(type);
    layouts_.set(key_of(type), layout);
    if (vector != nullptr) vector->layout = layout;
    return *layout;
  } catch (const Error& error) {
    fail(comm, MPI_ERR_TYPE, error.what());
  }
}

}  // namespace fairlead::host
