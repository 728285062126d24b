// What the benchmarks that are plain MPI programs share.
#pragma once

#include <mpi.h>
#include <stdlib.h>

static inline double start_together(void) {
  MPI_Barrier(MPI_COMM_WORLD);
  return MPI_Wtime();
}

/// On the slowest rank.
static inline double seconds_since(double start) {
  double seconds = MPI_Wtime() - start;
  MPI_Allreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
  return seconds;
}

static inline int compare_doubles(const void* a, const void* b) {
  return (*(const double*)a > *(const double*)b) - (*(const double*)a < *(const double*)b);
}

static inline double median(double* values, int count) {
  qsort(values, count, sizeof *values, compare_doubles);
  return values[count / 2];
}
