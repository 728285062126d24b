// Open MPI's handles are addresses in C and numbers in Fortran.

#include "interpose/own.h"

namespace fairlead::interpose {
namespace {

MPI_Fint to_fortran(const void* handle) {
  const Guard guard;
  return runtime->requests.fortran_handle_of(runtime->requests.behind(handle));
}

/// Like the host, it gives a null pointer for a bad handle, which the next call refuses.
template <typename Handle>
Handle from_fortran(MPI_Fint handle) {
  const Guard guard;
  const Request* request = runtime->requests.behind_fortran(handle);
  return request != nullptr ? runtime->requests.handle_of<Handle>(*request) : nullptr;
}

}  // namespace

MPI_Fint own::Request_c2f(MPI_Request handle) {
  return Requests::is_ours(handle) ? to_fortran(handle) : api.Request_c2f(handle);
}

MPI_Request own::Request_f2c(MPI_Fint handle) {
  return Requests::is_ours(handle) ? from_fortran<MPI_Request>(handle) : api.Request_f2c(handle);
}

MPI_Fint own::Message_c2f(MPI_Message handle) {
  return Requests::is_ours(handle) ? to_fortran(handle) : api.Message_c2f(handle);
}

MPI_Message own::Message_f2c(MPI_Fint handle) {
  return Requests::is_ours(handle) ? from_fortran<MPI_Message>(handle) : api.Message_f2c(handle);
}

// Fortran sets attributes behind Fairlead's back.
MPI_Fint own::Type_c2f(MPI_Datatype type) {
  if (const Guard guard; type != nullptr) runtime->datatypes.spares.disown(type);
  return api.Type_c2f(type);
}

}  // namespace fairlead::interpose
