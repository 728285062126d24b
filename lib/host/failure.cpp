#include "host/failure.h"

#include <array>

#include "base/error.h"
#include "host/circle.h"

namespace fairlead::host {
namespace {

void call_handler(MPI_Comm comm, const char* function, const Failure& failure) {
  MPI_Errhandler handler = nullptr;
  api.Comm_get_errhandler(comm, &handler);
  if (handler == MPI_ERRORS_ARE_FATAL) warn(concat(function, ": ", failure.cause));
  api.Errhandler_free(&handler);
  api.Comm_call_errhandler(comm, failure.error_class);
}

}  // namespace

int raise(const char* function, const Failure& failure) {
  const ErrorTarget& target = failure.target;
  if (target.last_handler == nullptr) {
    call_handler(target.comm != nullptr ? target.comm : MPI_COMM_WORLD, function, failure);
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
