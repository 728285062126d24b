#pragma once

// MPICH, and the MPIs that share its ABI. Handles are ints, so overloads cannot tell their kinds apart.

#ifndef MPICH_SKIP_MPICXX
#define MPICH_SKIP_MPICXX 1
#endif
#include <mpi.h>

#include <cstddef>
#include <cstdint>

// A library that is built with an older version must not let these slip past it under a newer.
#if MPI_VERSION == 4 && MPI_SUBVERSION == 0
#define MPI_BUFFER_AUTOMATIC ((void*)-2)
extern "C" {
int PMPI_Buffer_flush();
int PMPI_Buffer_iflush(MPI_Request*);
int PMPI_Comm_attach_buffer(MPI_Comm, void*, int);
int PMPI_Comm_attach_buffer_c(MPI_Comm, void*, MPI_Count);
int PMPI_Comm_detach_buffer(MPI_Comm, void*, int*);
int PMPI_Comm_detach_buffer_c(MPI_Comm, void*, MPI_Count*);
int PMPI_Comm_flush_buffer(MPI_Comm);
int PMPI_Comm_iflush_buffer(MPI_Comm, MPI_Request*);
int PMPI_Session_detach_buffer(MPI_Session, void*, int*);
int PMPI_Session_detach_buffer_c(MPI_Session, void*, MPI_Count*);
int PMPI_Session_flush_buffer(MPI_Session);
int PMPI_Request_get_status_all(int, const MPI_Request*, int*, MPI_Status*);
int PMPI_Request_get_status_any(int, const MPI_Request*, int*, int*, MPI_Status*);
int PMPI_Request_get_status_some(int, const MPI_Request*, int*, int*, MPI_Status*);
}
#endif

/// The form of a function that takes the widest counts.
#define FAIRLEAD_WIDEST(name) name##_c

namespace fairlead::host {

inline constexpr const char* kAbi = "mpich";
using Count = MPI_Count;  ///< The widest that its functions take.

/// MPI_Type_get_contents gives out a datatype's own handle, and Fortran sets attributes unseen.
inline constexpr bool kReusesDatatypes = false;

inline constexpr bool kTakesNullTypeIfEmpty = true;

/// The host's bindings never look behind a request's handle.
struct RequestFace {
  int handle = 0;
};

/// To the host a null pointer is an error, which is not worth a crash.
inline bool is_ignored(const MPI_Status* status) { return status == MPI_STATUS_IGNORE || status == nullptr; }

/// What MPI_Status_set_elements_x and set_cancelled would write.
inline void set_outcome(MPI_Status& status, std::uint64_t bytes, bool cancelled) {
  status.count_lo = static_cast<int>(bytes);
  status.count_hi_and_cancelled = static_cast<int>(bytes >> 32 << 1 | (cancelled ? 1 : 0));
}

inline std::size_t bytes_in(const MPI_Status& status) {
  const std::uint64_t high = static_cast<unsigned>(status.count_hi_and_cancelled) >> 1;
  return high << 32 | static_cast<unsigned>(status.count_lo);
}

}  // namespace fairlead::host
