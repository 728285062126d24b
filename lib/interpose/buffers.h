#pragma once

#include <cstdint>

#include "interpose/own.h"

namespace fairlead::interpose {

inline std::size_t capacity_of([[maybe_unused]] const void* buffer, Count size) {
#ifdef FAIRLEAD_HOST_MPICH
  if (buffer == MPI_BUFFER_AUTOMATIC) return SIZE_MAX;
#endif
  return static_cast<std::size_t>(size);
}

template <typename Size>
int detach(int (*in_host)(void*, Size*), void* buffer, Size* size) {
  if (const Guard guard; buffer != nullptr && size != nullptr) {
    runtime->wait_until([] { return runtime->buffered.is_empty(); });
    runtime->buffered.set_capacity(0);
  }
  const InHost waiting;
  return in_host(buffer, size);
}

}  // namespace fairlead::interpose
