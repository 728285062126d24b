#pragma once

// Open MPI 4 and 5, whose programs and libraries fit each other.

#ifndef OMPI_SKIP_MPICXX
#define OMPI_SKIP_MPICXX 1
#endif
#define OMPI_WANT_MPI_INTERFACE_WARNING 0
#include <mpi.h>

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>

#include "host/symbol_name.h"

// A library that is built with version 4 must not let these slip past it under version 5.
#if OMPI_MAJOR_VERSION < 5
extern "C" {
using MPI_Session = struct ompi_instance_t*;
int PMPI_Session_init(MPI_Info, MPI_Errhandler, MPI_Session*);
int PMPI_Session_finalize(MPI_Session*);
int PMPI_Comm_create_from_group(MPI_Group, const char*, MPI_Info, MPI_Errhandler, MPI_Comm*);
int PMPI_Intercomm_create_from_groups(MPI_Group, int, MPI_Group, int, const char*, MPI_Info, MPI_Errhandler, MPI_Comm*);
int PMPI_Comm_idup_with_info(MPI_Comm, MPI_Info, MPI_Comm*, MPI_Request*);
int PMPI_Isendrecv(const void*, int, MPI_Datatype, int, int, void*, int, MPI_Datatype, int, int, MPI_Comm,
                   MPI_Request*);
int PMPI_Isendrecv_replace(void*, int, MPI_Datatype, int, int, int, int, MPI_Comm, MPI_Request*);
int PMPI_Psend_init(const void*, int, MPI_Count, MPI_Datatype, int, int, MPI_Comm, MPI_Info, MPI_Request*);
int PMPI_Precv_init(void*, int, MPI_Count, MPI_Datatype, int, int, MPI_Comm, MPI_Info, MPI_Request*);
int PMPI_Parrived(MPI_Request, int, int*);
}
#endif

/// The form of a function that takes the widest counts.
#define FAIRLEAD_WIDEST(name) name

namespace fairlead::host {

inline constexpr const char* kAbi = "openmpi";
using Count = int;  ///< The widest that its functions take.

/// Whether a freed datatype can be handed out again as a new one: see SpareVectors.
inline constexpr bool kReusesDatatypes = true;

/// Whether a message of no elements may have MPI_DATATYPE_NULL.
inline constexpr bool kTakesNullTypeIfEmpty = false;

inline bool is_ignored(const MPI_Status* status) { return status == MPI_STATUS_IGNORE; }

/// What MPI_Status_set_elements_x and set_cancelled would write.
inline void set_outcome(MPI_Status& status, std::size_t bytes, bool cancelled) {
  status._ucount = bytes;
  status._cancelled = cancelled ? 1 : 0;
}

inline std::size_t bytes_in(const MPI_Status& status) { return status._ucount; }

/// What the host's Fortran binding finds behind the C handle of one of Fairlead's requests, which it takes for its own.
struct alignas(8) RequestFace {
  std::uint32_t skew = 0;  ///< See RequestHandles.
  /// Open MPI 5 frees its copies of a collective's lists at once if the request looks complete. Fairlead has read them.
  std::array<std::uint32_t, 2> complete = std::bit_cast<std::array<std::uint32_t, 2>>(std::uint64_t{1});
  std::array<std::uint32_t, 2> state{};
  MPI_Fint handle = 0;
  std::array<std::byte, 192> scratch{};  ///< Its MPI_Ineighbor_allgatherv writes here without looking.
};

/// Where the program and the host agree that a predefined object lies.
void* find_predefined(const char* name);

template <SymbolName kName>
void* predefined() {
  static void* const address = find_predefined(kName.text);
  return address;
}

}  // namespace fairlead::host

// MPI_COMM_WORLD and its like are addresses in the host, which is not linked.
#undef OMPI_PREDEFINED_GLOBAL
#define OMPI_PREDEFINED_GLOBAL(type, global) (static_cast<type>(::fairlead::host::predefined<#global>()))
