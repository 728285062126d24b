#pragma once

#include <cstddef>

#include "host/api.h"

namespace fairlead::host {

/// Leaves MPI_ERROR alone. The last two fields are what MPI_Status_set_elements_x and set_cancelled would write.
inline void set_status(MPI_Status* status, int source, int tag, std::size_t bytes, bool cancelled = false) {
  if (status == MPI_STATUS_IGNORE) return;
  status->MPI_SOURCE = source;
  status->MPI_TAG = tag;
  status->_ucount = bytes;
  status->_cancelled = cancelled ? 1 : 0;
}

inline void set_empty_status(MPI_Status* status) {
  set_status(status, MPI_ANY_SOURCE, MPI_ANY_TAG, 0);
  if (status != MPI_STATUS_IGNORE) status->MPI_ERROR = MPI_SUCCESS;
}

inline void set_no_process_status(MPI_Status* status) { set_status(status, MPI_PROC_NULL, MPI_ANY_TAG, 0); }

inline MPI_Status* status_at(MPI_Status* statuses, int index) {
  return statuses == MPI_STATUSES_IGNORE ? MPI_STATUS_IGNORE : statuses + index;
}

}  // namespace fairlead::host
