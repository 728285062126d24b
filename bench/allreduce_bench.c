// The median time of an allreduce of 4 MiB of doubles. Run it with and without Fairlead.
#include <stdio.h>

#include "mpi_timing.h"

enum { COUNT = 1 << 19, TURNS = 9 };

static double terms[COUNT];
static double sums[COUNT];

int main(void) {
  int rank;
  MPI_Init(NULL, NULL);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  for (int i = 0; i < COUNT; ++i) terms[i] = i + rank;
  double seconds[TURNS];
  for (int turn = 0; turn < TURNS; ++turn) {
    const double start = start_together();
    MPI_Allreduce(terms, sums, COUNT, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    seconds[turn] = seconds_since(start);
  }
  if (rank == 0) printf("allreduce of 4 MiB: %.1f ms\n", 1e3 * median(seconds, TURNS));
  return MPI_Finalize();
}
