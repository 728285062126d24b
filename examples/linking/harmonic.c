/* Sums a million terms of the harmonic series, to the same bits on any number of ranks. */
#include <fairlead.h>
#include <mpi.h>
#include <stdio.h>

enum { kTerms = 1000000 };

static double terms[kTerms];

int main(int argc, char** argv) {
  int rank = 0, ranks = 0, count = 0;
  double sum = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  for (int n = 1 + rank; n <= kTerms; n += ranks) terms[count++] = 1.0 / n;
  fairlead_sum(terms, count, &sum, MPI_COMM_WORLD);
  if (rank == 0) printf("%.17g\n", sum);
  MPI_Finalize();
  return 0;
}
