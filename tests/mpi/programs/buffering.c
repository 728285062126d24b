// Programs that wrongly count on MPI_Send not blocking. Two ranks or more.
#include <stdio.h>
#include <unistd.h>

#include "harness.h"

static void all_send_before_any_receives(int bytes, int messages) {
  note("%d messages of %d bytes", messages, bytes);
  for (int i = 0; i < messages; ++i) send_pattern(bytes, i, next, i, WORLD);
  for (int i = messages - 1; i >= 0; --i) expect_pattern(bytes, i, previous, i, WORLD);
}

CASE(small_sends_return_before_their_receives) { all_send_before_any_receives(64, 2000); }

FAIRLEAD_CASE(sends_of_8_kib_return_before_their_receives) {
  all_send_before_any_receives(8 * KIB, 1);
  all_send_before_any_receives(8 * KIB, 500);
}

FAIRLEAD_CASE(strided_sends_of_8_kib_return_before_their_receives) {
  MPI_Datatype type = every_other_byte(8 * KIB);
  unsigned char* in = blank(16 * KIB);
  MPI_Send(patterned(16 * KIB, 1), 1, type, next, 0, WORLD);
  MPI_Recv(in, 1, type, previous, 0, WORLD, MPI_STATUS_IGNORE);
  for (int i = 0; i < 16 * KIB; ++i) CHECK_EQ(in[i], i % 2 ? BLANK : pattern_at(i, 1));
  MPI_Type_free(&type);
}

FAIRLEAD_CASE(sends_of_8_kib_to_self_return_before_their_receives) {
  send_pattern(8 * KIB, 1, rank, 0, WORLD);
  expect_pattern(8 * KIB, 1, rank, 0, WORLD);
}

NAMED_CASE(sends_of_64_kib_between_hosts_return_before_their_receives) { all_send_before_any_receives(64 * KIB, 50); }

FAIRLEAD_CASE(a_buffered_send_waits_for_room_that_is_about_to_be_free) {
  void* buffer;
  int bytes;
  if (rank == 0) {
    MPI_Buffer_attach(blank(LARGE + MPI_BSEND_OVERHEAD), LARGE + MPI_BSEND_OVERHEAD);
    for (int i = 0; i < 10; ++i) MPI_Bsend(patterned(LARGE, i), LARGE, MPI_BYTE, 1, 0, WORLD);
    MPI_Buffer_detach(&buffer, &bytes);
  }
  for (int i = 0; rank == 1 && i < 10; ++i) expect_pattern(LARGE, i, 0, 0, WORLD);
}

// The sender learns through a file that its message has come.
NAMED_CASE(a_large_send_needs_no_later_call) {
  if (rank == 0) {
    send_pattern(LARGE, 1, 1, 0, WORLD);
    while (unlink("received") != 0) sleep_ms(1);
  } else if (rank == 1) {
    expect_pattern(LARGE, 1, 0, 0, WORLD);
    FILE* sign = fopen("received", "w");
    CHECK(sign != NULL && fclose(sign) == 0);
  }
}
