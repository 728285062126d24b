// The functions of fairlead.h. They call MPI as a program would, so they work with Fairlead disabled too.

#include <algorithm>

#include "base/error.h"
#include "datatype/exact_sum.h"
#include "interpose/collective_call.h"
#include "interpose/dispatch.h"

// After host/api.h, which has to be the one to include mpi.h.
#include "fairlead.h"

namespace fairlead::interpose {
namespace {

/// Without a runtime, all memory is the host's.
Buffer classified(const double* values, std::size_t count) {
  Buffer buffer = Buffer::of(values, count * sizeof(double));
  if (runtime == nullptr) return buffer;
  const Guard guard;
  runtime->engine.classify(buffer);
  return buffer;
}

void add_from_device(ExactSum& sum, const Buffer& values) {
  constexpr std::size_t kChunk = std::size_t{1} << 20;
  const Guard guard;
  const Lease chunk = runtime->engine.copier().staging(std::min(kChunk, values.bytes));
  for (std::size_t done = 0; done < values.bytes; done += kChunk) {
    const std::size_t bytes = std::min(kChunk, values.bytes - done);
    runtime->copy(values.part(done, bytes), chunk.buffer().part(0, bytes));
    sum.add({reinterpret_cast<const double*>(chunk.data()), bytes / sizeof(double)});
  }
}

void store(double value, double* place) {
  if (const Buffer to = classified(place, 1); is_on_gpu(to)) {
    const Guard guard;
    runtime->copy(Buffer::of(&value, sizeof value), to);
  } else {
    *place = value;
  }
}

int sum_summands(const double* values, std::int64_t count, double* sum, MPI_Comm comm) {
  require_communicator(comm);
  if (count < 0) fail(comm, MPI_ERR_COUNT, "the count is ", count);
  if (count != 0) require(values, "values", comm, MPI_ERR_BUFFER);
  require(sum, "sum", comm);
  ExactSum own;
  if (const Buffer buffer = classified(values, count); is_on_gpu(buffer)) {
    add_from_device(own, buffer);
  } else {
    own.add({values, static_cast<std::size_t>(count)});
  }
  ExactSum::State all{};
  const auto allreduce = reinterpret_cast<decltype(api.Allreduce)>(target_of(Function::Allreduce));
  const int result = allreduce(own.state().data(), all.data(), ExactSum::kWords, MPI_INT64_T, MPI_SUM, comm);
  if (result == MPI_SUCCESS) store(ExactSum(all).rounded(), sum);
  return result;
}

MPI_Comm from_fortran(MPI_Fint comm) {
#ifdef FAIRLEAD_HOST_MPICH
  return comm;
#else
  return api.Comm_f2c(comm);
#endif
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
  const int result = fairlead_sum(values, *count, sum, fairlead::interpose::from_fortran(*comm));
  if (error != nullptr) *error = result;
}
