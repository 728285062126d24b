// When each of two ranks finishes a message of 1 MiB, if its sender computes between MPI_Isend and MPI_Wait.
// Prints "case bytes microseconds", as yardstick.c does, so compare.py --program can run it.
#include <stdio.h>
#include <string.h>

#include "mpi_timing.h"

enum { BYTES = 1 << 20, TURNS = 201 };

static char data[BYTES];
static int rank;

static void compute(double seconds) {
  for (const double end = MPI_Wtime() + seconds; MPI_Wtime() < end;) continue;
}

/// Until this rank's MPI_Wait returns.
static double one_turn(int turn, double seconds) {
  if (rank == 0) memset(data, turn, BYTES);
  const double start = start_together();
  MPI_Request request;
  if (rank == 0) {
    MPI_Isend(data, BYTES, MPI_CHAR, 1, 0, MPI_COMM_WORLD, &request);
  } else {
    MPI_Irecv(data, BYTES, MPI_CHAR, 0, 0, MPI_COMM_WORLD, &request);
  }
  compute(seconds);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  const double time = MPI_Wtime() - start;
  if (data[0] != (char)turn || memcmp(data, data + 1, BYTES - 1) != 0) MPI_Abort(MPI_COMM_WORLD, 1);
  return time;
}

static void measure(const char* who, int microseconds, int receiver_computes) {
  double times[TURNS];
  for (int turn = 0; turn < TURNS; ++turn) {
    times[turn] = one_turn(turn, rank == 0 || receiver_computes ? 1e-6 * microseconds : 0);
  }
  const double mine = 1e6 * median(times, TURNS);
  double both[2];
  MPI_Gather(&mine, 1, MPI_DOUBLE, both, 1, MPI_DOUBLE, 0, MPI_COMM_WORLD);
  if (rank != 0) return;
  printf("%s-%dus/sender %d %.2f\n", who, microseconds, BYTES, both[0]);
  printf("%s-%dus/receiver %d %.2f\n", who, microseconds, BYTES, both[1]);
}

int main(void) {
  int ranks;
  MPI_Init(NULL, NULL);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  if (ranks != 2) {
    if (rank == 0) fprintf(stderr, "overlap: it takes 2 ranks\n");
    MPI_Finalize();
    return 2;
  }
  for (int microseconds = 20; microseconds <= 500; microseconds *= 5) {
    measure("one", microseconds, 0);
    measure("both", microseconds, 1);
  }
  return MPI_Finalize();
}
