// Two ranks that wait long or misuse a buffer, for FAIRLEAD_HANG_SECONDS and FAIRLEAD_VERIFY to explain.

#include "harness.h"

enum { LATE_MS = 1500 };

NAMED_CASE(a_receive_that_others_come_close_to) {
  MPI_Comm backwards;
  MPI_Comm_split(WORLD, 0, -rank, &backwards);
  if (rank == 0) {
    expect_pattern(8, 1, 0, 7, backwards);
    expect_pattern(24, 2, 0, 8, backwards);
    expect_pattern(16, 3, 1, 9, WORLD);
  } else {
    send_pattern(24, 2, 1, 8, backwards);
    send_pattern(16, 3, 0, 9, WORLD);
    sleep_ms(LATE_MS);
    send_pattern(8, 1, 1, 7, backwards);
  }
  MPI_Comm_free(&backwards);
}

NAMED_CASE(a_send_that_nobody_receives) {
  if (rank == 0) {
    send_pattern(LARGE, 1, 1, 5, WORLD);
  } else {
    sleep_ms(LATE_MS);
    expect_pattern(LARGE, 1, 0, 5, WORLD);
  }
}

NAMED_CASE(a_loop_of_probes) {
  if (rank == 0) {
    for (int found = 0; !found;) MPI_Iprobe(MPI_ANY_SOURCE, 3, WORLD, &found, MPI_STATUS_IGNORE);
    expect_pattern(8, 1, 1, 3, WORLD);
  } else {
    sleep_ms(LATE_MS);
    send_pattern(8, 1, 0, 3, WORLD);
  }
}

NAMED_CASE(a_receive_after_one_probe) {
  int found;
  MPI_Barrier(WORLD);
  if (rank == 0) {
    MPI_Iprobe(MPI_ANY_SOURCE, 9, WORLD, &found, MPI_STATUS_IGNORE);
    expect_pattern(8, 1, 1, 3, WORLD);
  } else {
    sleep_ms(LATE_MS);
    send_pattern(8, 1, 0, 3, WORLD);
  }
}

NAMED_CASE(a_sender_that_computes_while_it_is_read) {
  MPI_Request request;
  ring_of_all_sizes(WORLD);
  if (rank == 0) {
    expect_pattern(LARGE, 1, 1, 3, WORLD);
  } else {
    MPI_Isend(patterned(LARGE, 1), LARGE, MPI_BYTE, 0, 3, WORLD, &request);
    sleep_ms(LATE_MS);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
  }
}

NAMED_CASE(a_barrier_that_one_rank_is_late_for) {
  if (rank == 1) sleep_ms(LATE_MS);
  CHECK_EQ(MPI_Barrier(WORLD), MPI_SUCCESS);
}

NAMED_CASE(a_send_buffer_that_changes_on_the_way) {
  unsigned char* data = patterned(LARGE, 1);
  MPI_Request request = MPI_REQUEST_NULL;
  if (rank == 0) {
    MPI_Isend(data, LARGE, MPI_BYTE, 1, 4, WORLD, &request);
    data[LARGE - 1] ^= 1;
  }
  MPI_Barrier(WORLD);
  if (rank == 1) MPI_Irecv(data, LARGE, MPI_BYTE, 0, 4, WORLD, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
}
