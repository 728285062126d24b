#include "host/datatypes.h"

#include "base/error.h"
#include "host/failure.h"
#include "host/layouts.h"

namespace fairlead::host {

int combiner_of(MPI_Datatype type) {
  int integers = 0;
  int addresses = 0;
  int types = 0;
  int combiner = 0;
  api.Type_get_envelope(type, &integers, &addresses, &types, &combiner);
  return combiner;
}

const Layout& Datatypes::learn(MPI_Datatype type, MPI_Comm comm) {
  if (type == nullptr || type == MPI_DATATYPE_NULL) fail(comm, MPI_ERR_TYPE, "the datatype is MPI_DATATYPE_NULL");
  // MPI has no call that asks whether a datatype is committed, but a send to nobody checks it.
  if (api.Send(this, 0, type, MPI_PROC_NULL, 0, quiet_) != MPI_SUCCESS) {
    fail(comm, MPI_ERR_TYPE, "the datatype is not committed");
  }
  try {
    const LayoutRef layout = decode_layout(type);
    layouts_.set(reinterpret_cast<std::uintptr_t>(type), layout);
    return *layout;
  } catch (const Error& error) {
    fail(comm, MPI_ERR_TYPE, error.what());
  }
}

}  // namespace fairlead::host
