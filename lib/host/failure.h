#pragma once

#include <string>

#include "base/text.h"
#include "host/api.h"

namespace fairlead::host {

/// Whose error handler hears of a failure.
struct ErrorTarget {
  MPI_Comm comm{};
  MPI_Errhandler last_handler{};  ///< Set once the program has freed `comm`.
};

/// An MPI error. It is thrown up to the exported function, where no lock is held and the user's handler may run.
struct Failure {
  ErrorTarget target;
  int error_class = MPI_ERR_OTHER;
  std::string cause;
  bool in_status = false;  ///< The call returns MPI_ERR_IN_STATUS.
  // If one is set, its handler hears instead.
  MPI_File file{};
  MPI_Win window{};
};

template <typename... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void fail(MPI_Comm comm, int error_class, Parts... cause) {
  throw Failure{{comm}, error_class, concat(cause...)};
}

/// For an argument that the call writes through. With no `comm`, the error is no communicator's.
inline void require(const void* pointer, const char* name, MPI_Comm comm = {}, int error_class = MPI_ERR_ARG) {
  if (pointer == nullptr) fail(comm, error_class, "the argument `", name, "` is a null pointer");
}

/// Calls the error handler, and returns what the function should. If the handler is fatal, says why first.
int raise(const char* function, const Failure& failure);

/// Ends the job if a call that Fairlead made for itself has failed.
void check(int result, const char* purpose);

}  // namespace fairlead::host
