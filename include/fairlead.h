/* What Fairlead offers beyond MPI. Link with `pkg-config --libs fairlead`. */
#ifndef FAIRLEAD_H
#define FAIRLEAD_H

#include <mpi.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Sets *sum, on every rank, to the correctly rounded sum of all ranks' `values`: the same bits however they are
 * ordered or divided among however many ranks. It is collective over `comm`, and `count` may differ between ranks.
 * On an intercommunicator, each group gets the other's sum.
 *
 * Only the final result can overflow. A NaN, or infinities of both signs, give NaN. Errors go to the communicator's
 * handler, and the result is an MPI error code. */
__attribute__((visibility("default"))) int fairlead_sum(const double* values, MPI_Count count, double* sum,
                                                        MPI_Comm comm);

/* The same, for the Fortran module `fairlead`. `error` may be NULL. */
__attribute__((visibility("default"))) void fairlead_sum_f(const double* values, const MPI_Fint* count, double* sum,
                                                           const MPI_Fint* comm, MPI_Fint* error);

#ifdef __cplusplus
}
#endif
#endif
