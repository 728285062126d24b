// A profiler in the manner of mpiP: it defines MPI_*, calls PMPI_*, and gathers its counts in MPI_Finalize.
// It leaves MPI_Recv alone, so that calls by both names have to meet.
#include <mpi.h>
#include <stdio.h>

enum { INIT, ISEND, WAIT, CALLS };
static int counts[CALLS];

int MPI_Init(int* argc, char*** argv) {
  ++counts[INIT];
  return PMPI_Init(argc, argv);
}

int MPI_Isend(const void* buffer, int count, MPI_Datatype type, int peer, int tag, MPI_Comm comm,
              MPI_Request* request) {
  ++counts[ISEND];
  return PMPI_Isend(buffer, count, type, peer, tag, comm, request);
}

int MPI_Wait(MPI_Request* request, MPI_Status* status) {
  ++counts[WAIT];
  return PMPI_Wait(request, status);
}

int MPI_Finalize(void) {
  int rank, totals[CALLS];
  PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
  PMPI_Reduce(counts, totals, CALLS, MPI_INT, MPI_SUM, 0, MPI_COMM_WORLD);
  if (rank == 0) printf("profiled %d inits, %d isends, %d waits\n", totals[INIT], totals[ISEND], totals[WAIT]);
  return PMPI_Finalize();
}
