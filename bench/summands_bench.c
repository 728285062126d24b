// fairlead_sum against a plain loop and MPI_Allreduce, taking turns, at a million doubles a rank.
#include <fairlead.h>
#include <math.h>
#include <stdio.h>

#include "mpi_timing.h"

enum { COUNT = 1000000, TURNS = 51 };

static double values[COUNT];

static double plain_sum(void) {
  double sum = 0;
  for (int i = 0; i < COUNT; ++i) sum += values[i];
  MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  return sum;
}

/// The values have both signs, and are scaled by up to 2 to the `spread`.
static void compare(int rank, int spread) {
  unsigned short seed[3] = {1, 2, (unsigned short)rank};
  for (int i = 0; i < COUNT; ++i) values[i] = ldexp(erand48(seed) - 0.5, (int)(erand48(seed) * spread));
  double plain[TURNS];
  double exact[TURNS];
  for (int turn = 0; turn < TURNS; ++turn) {
    double start = start_together();
    double sum = plain_sum();
    plain[turn] = seconds_since(start);
    start = start_together();
    fairlead_sum(values, COUNT, &sum, MPI_COMM_WORLD);
    exact[turn] = seconds_since(start);
  }
  const double ratio = median(exact, TURNS) / median(plain, TURNS);
  if (rank != 0) return;
  printf("spread 2^%-4d plain %.3f ms, fairlead_sum %.3f ms, ratio %.2f\n", spread, 1e3 * median(plain, TURNS),
         1e3 * median(exact, TURNS), ratio);
}

int main(void) {
  int rank;
  MPI_Init(NULL, NULL);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  compare(rank, 0);
  compare(rank, 60);
  compare(rank, 1000);
  return MPI_Finalize();
}
