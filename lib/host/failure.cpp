#include "host/failure.h"

#include <array>

#include "base/error.h"
#include "host/circle.h"

namespace fairlead::host {
namespace {

bool ends_job(MPI_Errhandler handler) {
#ifdef FAIRLEAD_HOST_MPICH
  return handler == MPI_ERRORS_ARE_FATAL || handler == MPI_ERRORS_ABORT;
#else
  return handler == MPI_ERRORS_ARE_FATAL || handler == predefined<"ompi_mpi_errors_abort">();  // Null in version 4.
#endif
}

template <typename Handle>
void call_handler(Handle handle, int (*get)(Handle, MPI_Errhandler*), int (*call)(Handle, int), const char* function,
                  const Failure& failure) {
  MPI_Errhandler handler{};
  get(handle, &handler);
  if (ends_job(handler)) warn_before_abort(concat(function, ": ", failure.cause));
  api.Errhandler_free(&handler);
  call(handle, failure.error_class);
}

void call_handler(MPI_Comm comm, const char* function, const Failure& failure) {
  call_handler(comm, api.Comm_get_errhandler, api.Comm_call_errhandler, function, failure);
}

/// MPI 4 moved them to MPI_COMM_SELF. As in MPICH, a program that has set no handler there keeps the old rule.
MPI_Comm comm_for_stray_errors() {
  if (!has_mpi_4()) return MPI_COMM_WORLD;
  MPI_Errhandler handler{};
  api.Comm_get_errhandler(MPI_COMM_SELF, &handler);
  const bool is_set = handler != MPI_ERRORS_ARE_FATAL;
  api.Errhandler_free(&handler);
  return is_set ? MPI_COMM_SELF : MPI_COMM_WORLD;
}

}  // namespace

int raise(const char* function, const Failure& failure) {
  const ErrorTarget& target = failure.target;
  if (failure.file != nullptr) {
    call_handler(failure.file, api.File_get_errhandler, api.File_call_errhandler, function, failure);
  } else if (failure.window != MPI_Win{}) {
    call_handler(failure.window, api.Win_get_errhandler, api.Win_call_errhandler, function, failure);
  } else if (target.last_handler == MPI_Errhandler{}) {
    call_handler(target.comm != MPI_Comm{} ? target.comm : comm_for_stray_errors(), function, failure);
  } else {
    const Circle stand_in = Circle::alone();
    api.Comm_set_errhandler(stand_in.comm(), target.last_handler);
    call_handler(stand_in.comm(), function, failure);
  }
  return failure.in_status ? MPI_ERR_IN_STATUS : failure.error_class;
}

void check(int result, const char* purpose) {
  if (result == MPI_SUCCESS) return;
  std::array<char, MPI_MAX_ERROR_STRING + 1> text{};
  int length = 0;
  api.Error_string(result, text.data(), &length);
  fatal(concat("the host MPI could not ", purpose, ": ", text.data()));
}

}  // namespace fairlead::host
