// The functions of fairlead.h. They call MPI as a program would, so they work with Fairlead disabled too.

#include "base/error.h"
#include "datatype/exact_sum.h"
#include "interpose/collective_call.h"
#include "interpose/dispatch.h"

// After host/api.h, which has to be the one to include mpi.h.
#include "fairlead.h"

namespace fairlead::interpose {
namespace {

int sum_summands(const double* values, std::int64_t count, double* sum, MPI_Comm comm) {
  require_communicator(comm);
  if (count < 0) fail(comm, MPI_ERR_COUNT, "the count is ", count);
  if (count != 0) require(values, "values", comm, MPI_ERR_BUFFER);
  require(sum, "sum", comm);
  ExactSum own;
  own.add({values, static_cast<std::size_t>(count)});
  ExactSum::State all{};
  const auto allreduce = reinterpret_cast<decltype(api.Allreduce)>(target_of(Function::Allreduce));
  const int result = allreduce(own.state().data(), all.data(), ExactSum::kWords, MPI_INT64_T, MPI_SUM, comm);
  if (result == MPI_SUCCESS) *sum = ExactSum(all).rounded();
  return result;
}

void require_our_host() {
  host::bind();
  static const bool mismatched = host::find_mismatch().has_value();
  if (mismatched) fatal("fairlead_sum needs the library that was built for this program's MPI");
}

}  // namespace
}  // namespace fairlead::interpose

int fairlead_sum(const double* values, MPI_Count count, double* sum, MPI_Comm comm) {
  using namespace fairlead;
  interpose::require_our_host();
  try {
    return interpose::sum_summands(values, count, sum, comm);
  } catch (const host::Failure& failure) {
    return host::raise("fairlead_sum", failure);
  }
}

void fairlead_sum_f(const double* values, const MPI_Fint* count, double* sum, const MPI_Fint* comm, MPI_Fint* error) {
  fairlead::interpose::require_our_host();
  const int result = fairlead_sum(values, *count, sum, fairlead::host::api.Comm_f2c(*comm));
  if (error != nullptr) *error = result;
}
