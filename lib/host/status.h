#pragma once

#include <cstddef>

#include "host/api.h"

namespace fairlead::host {

/// Leaves MPI_ERROR alone.
inline void set_status(MPI_Status* status, int source, int tag, std::size_t bytes, bool cancelled = false) {
  if (is_ignored(status)) return;
  status->MPI_SOURCE = source;
  status->MPI_TAG = tag;
  set_outcome(*status, bytes, cancelled);
}

inline void set_empty_status(MPI_Status* status) {
  set_status(status, MPI_ANY_SOURCE, MPI_ANY_TAG, 0);
  if (!is_ignored(status)) status->MPI_ERROR = MPI_SUCCESS;
}

inline void set_no_process_status(MPI_Status* status) { set_status(status, MPI_PROC_NULL, MPI_ANY_TAG, 0); }

inline MPI_Status* status_at(MPI_Status* statuses, int index) {
  return is_ignored(statuses) ? MPI_STATUS_IGNORE : statuses + index;
}

}  // namespace fairlead::host
