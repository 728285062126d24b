#pragma once

// The host MPI, found at run time: the library is preloaded into programs that have no MPI, or load theirs late.

#include <optional>
#include <string>

#include "host/handle.h"

#ifdef FAIRLEAD_HOST_MPICH
#include "host/mpich/abi.h"
#else
#include "host/openmpi/abi.h"
#endif

namespace fairlead::host {

/// The type of a collective's persistent form.
template <typename... Arguments>
auto persistent_form(int (*)(Arguments...)) -> int (*)(Arguments..., MPI_Info, MPI_Request*);

/// The host's functions, without their prefix. Null before `bind`, and where the host lacks one.
struct Api {
// NOLINTBEGIN(bugprone-macro-parentheses)
#define PASSED(name) decltype(&PMPI_##name) name = nullptr;
#define EXPORTED(name, arguments) PASSED(name)
#define PERSISTENT_FORM(name, arguments, collective) decltype(persistent_form(&PMPI_##collective)) name = nullptr;
// NOLINTEND(bugprone-macro-parentheses)
#include "host/functions.def"
};
inline constinit Api api;

/// For calls with the program's buffers, and on the requests that those make. It is `api`, unless the host has to be
/// kept from device memory: see relay.h.
inline constinit Api relay;

/// Whether the process has an MPI library.
bool is_loaded();

/// Finds the process's MPI, whichever it is, and fills `api`. Ends the process if there is none.
void bind();

/// A symbol of the host or of the libraries under it, or null.
void* find_symbol(const char* name);

std::string library_version();

/// What is wrong, if the host is not the kind of MPI that this library was built for.
std::optional<std::string> find_mismatch();

/// Another of Fairlead's libraries in this process, which was built for its MPI, as from dlopen. Null if there is none.
void* find_fitting_library();

/// Whether the host has MPICH's ABI and is newer than MPI 4.0. MPICH 5.0 has faults that 4.0 lacks.
bool is_newer_mpich();

/// Whether the host has the functions of MPI 4.
inline bool has_mpi_4() { return api.Isendrecv != nullptr; }

/// Whether the code at this address is the host's own, as opposed to the user's or a language binding's.
bool is_host_code(const void* address);

}  // namespace fairlead::host
