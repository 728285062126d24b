// The process's buffer for MPI_Bsend.

#include "interpose/buffers.h"

namespace fairlead::interpose {

int own::Buffer_attach(void* buffer, Count size) {
  const int result = COUNTED_RELAY(Buffer_attach)(buffer, size);
  // Open MPI leaks an internal code, and calls no error handler.
  if (result < 0) fail({}, MPI_ERR_BUFFER, "a buffer is already attached, or this one cannot be used");
  if (const Guard guard; result == MPI_SUCCESS) runtime->buffered.set_capacity(capacity_of(buffer, size));
  return result;
}

int own::Buffer_detach(void* buffer, int* size) { return detach(api.Buffer_detach, buffer, size); }

}  // namespace fairlead::interpose
