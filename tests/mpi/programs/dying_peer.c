// Rank 1 dies while rank 0 waits for it. Two ranks.
#include <signal.h>
#include <unistd.h>

#include "harness.h"

static void wait_for_rank_1(void) {
  ring_of_all_sizes(WORLD);
  if (rank == 0) expect_pattern(8, 1, 1, 0, WORLD);
}

NAMED_CASE(killed_under_a_receive) {
  wait_for_rank_1();
  raise(SIGKILL);
}

NAMED_CASE(exits_without_finalize) {
  wait_for_rank_1();
  _exit(0);
}

NAMED_CASE(aborts) {
  wait_for_rank_1();
  MPI_Abort(WORLD, 42);
}

NAMED_CASE(killed_with_a_large_send_under_way) {
  MPI_Request send;
  if (rank == 0) {
    MPI_Probe(1, 0, WORLD, MPI_STATUS_IGNORE);
    sleep_ms(100);
    expect_pattern(LARGE, 1, 1, 0, WORLD);
  } else {
    MPI_Isend(patterned(LARGE, 1), LARGE, MPI_BYTE, 0, 0, WORLD, &send);
    stays_pending(&send);
    raise(SIGKILL);
  }
}
