// Every other rank floods rank 0, with FAIRLEAD_UNEXPECTED_BYTES at 1 MiB. Two ranks or more.
#include "harness.h"

enum { MESSAGES = 12000, BYTES = 8000, ALLOWED_GROWTH = 16 * MIB, KINDS = 7, LAST = 1 };

static void check_growth_since(long long before) {
  const long long growth = private_bytes() - before;
  note("grew by %lld bytes", growth);
  CHECK(growth < ALLOWED_GROWTH);
}

static void receive_the_flood(void) {
  for (int source = 1; source < ranks; ++source) {
    for (int i = 0; i < MESSAGES; ++i) expect_pattern(BYTES, i % KINDS, source, 0, WORLD);
  }
}

FAIRLEAD_CASE(blocking_senders_are_held_back) {
  if (rank != 0) {
    for (int i = 0; i < MESSAGES; ++i) send_pattern(BYTES, i % KINDS, 0, 0, WORLD);
    return;
  }
  int found;
  const long long before = private_bytes();
  for (const double end = MPI_Wtime() + 0.3; MPI_Wtime() < end;) MPI_Iprobe(1, LAST, WORLD, &found, MPI_STATUS_IGNORE);
  check_growth_since(before);
  receive_the_flood();
}

FAIRLEAD_CASE(a_message_behind_the_flood_gets_through) {
  static MPI_Request sends[MESSAGES];
  unsigned char* out[KINDS];
  for (int i = 0; i < KINDS; ++i) out[i] = patterned(BYTES, i);
  const long long before = private_bytes();
  MPI_Barrier(WORLD);
  if (rank == 0) {
    for (int source = 1; source < ranks; ++source) expect_pattern(LARGE, 1, source, LAST, WORLD);
  } else {
    for (int i = 0; i < MESSAGES; ++i) MPI_Isend(out[i % KINDS], BYTES, MPI_BYTE, 0, 0, WORLD, &sends[i]);
    send_pattern(LARGE, 1, 0, LAST, WORLD);
  }
  MPI_Barrier(WORLD);
  check_growth_since(before);
  if (rank == 0) receive_the_flood();
  if (rank != 0) MPI_Waitall(MESSAGES, sends, MPI_STATUSES_IGNORE);
}

FAIRLEAD_CASE(sends_are_buffered_again_once_the_flood_is_over) {
  send_pattern(BYTES, 1, next, 0, WORLD);
  send_pattern(BYTES, 2, next, 1, WORLD);
  expect_pattern(BYTES, 2, previous, 1, WORLD);
  expect_pattern(BYTES, 1, previous, 0, WORLD);
}

enum { PAST_THE_BUDGET = 200 };

FAIRLEAD_CASE(sends_are_buffered_again_while_most_of_the_budget_is_taken) {
  static MPI_Request sends[PAST_THE_BUDGET];
  const unsigned char* out = patterned(BYTES, 1);
  const int kept = 100;
  if (rank == 1) {
    for (int i = 0; i < PAST_THE_BUDGET; ++i) MPI_Isend(out, BYTES, MPI_BYTE, 0, i < kept ? 2 : 0, WORLD, &sends[i]);
    send_pattern(0, 0, 0, LAST, WORLD);
    expect_pattern(0, 0, 0, LAST, WORLD);
    send_pattern(BYTES, 1, 0, 2, WORLD);
    send_pattern(0, 0, 0, LAST, WORLD);
    MPI_Waitall(PAST_THE_BUDGET, sends, MPI_STATUSES_IGNORE);
  } else if (rank == 0) {
    expect_pattern(0, 0, 1, LAST, WORLD);
    for (int i = kept; i < PAST_THE_BUDGET; ++i) expect_pattern(BYTES, 1, 1, 0, WORLD);
    send_pattern(0, 0, 1, LAST, WORLD);
    expect_pattern(0, 0, 1, LAST, WORLD);
    for (int i = 0; i <= kept; ++i) expect_pattern(BYTES, 1, 1, 2, WORLD);
  }
}

NAMED_CASE(a_million_blocking_sends_from_each_rank) {
  enum { MILLION = 1000000 };
  const long long before = private_bytes();
  for (int i = 0; rank != 0 && i < MILLION; ++i) MPI_Send(&i, 1, MPI_INT, 0, 0, WORLD);
  // The others run ahead while one is being heard, and meanwhile the receiver dawdles.
  for (int source = 1; rank == 0 && source < ranks; ++source) {
    for (int i = 0, heard; i < MILLION; ++i) {
      if (i % (MILLION / 10) == 0) {
        sleep_ms(5);
        check_growth_since(before);
      }
      MPI_Recv(&heard, 1, MPI_INT, source, 0, WORLD, MPI_STATUS_IGNORE);
      CHECK_EQ(heard, i);
    }
  }
  check_growth_since(before);
}
