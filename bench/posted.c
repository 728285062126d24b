// The time for each message when rank 0 has many receives posted, and rank 1 sends to them in random order. It includes
// posting the receive. Two ranks.
#include <stdbool.h>
#include <stdio.h>

#include "mpi_timing.h"

enum { FEW = 1000, MANY = 100000, TURNS = 9 };
enum Pattern { NAMED, ANY_SOURCE, MIXED, ANYTHING, PATTERNS };

static const char* const pattern_names[] = {"source and tag", "any source", "those two by turns", "any source and tag"};
static MPI_Request requests[MANY];
static int tags[MANY], received[MANY];

static void shuffle_tags(int count) {
  for (int i = 0; i < count; ++i) {
    const int other = (int)(lrand48() % (i + 1));
    tags[i] = tags[other];
    tags[other] = i;
  }
}

static double seconds_each(int rank, enum Pattern pattern, int count) {
  shuffle_tags(count);
  const double start = start_together();
  for (int tag = 0; rank == 0 && tag < count; ++tag) {
    const bool names_source = pattern == NAMED || (pattern == MIXED && tag % 2 == 0);
    MPI_Irecv(&received[tag], 1, MPI_INT, names_source ? 1 : MPI_ANY_SOURCE, pattern == ANYTHING ? MPI_ANY_TAG : tag,
              MPI_COMM_WORLD, &requests[tag]);
  }
  MPI_Barrier(MPI_COMM_WORLD);
  for (int i = 0; rank == 1 && i < count; ++i) MPI_Send(&tags[i], 1, MPI_INT, 0, tags[i], MPI_COMM_WORLD);
  if (rank == 0) MPI_Waitall(count, requests, MPI_STATUSES_IGNORE);
  return seconds_since(start) / count;
}

int main(void) {
  int rank;
  MPI_Init(NULL, NULL);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  for (enum Pattern pattern = NAMED; pattern < PATTERNS; ++pattern) {
    double few[TURNS], many[TURNS];
    for (int turn = 0; turn < TURNS; ++turn) few[turn] = seconds_each(rank, pattern, FEW);
    for (int turn = 0; turn < TURNS; ++turn) many[turn] = seconds_each(rank, pattern, MANY);
    const double among_few = 1e9 * median(few, TURNS), among_many = 1e9 * median(many, TURNS);
    if (rank == 0) {
      printf("%s: %.0f ns among %d, %.0f ns among %d, ratio %.1f\n", pattern_names[pattern], among_few, FEW, among_many,
             MANY, among_many / among_few);
    }
  }
  return MPI_Finalize();
}
