// Standard, synchronous, buffered and ready sends, in their blocking, nonblocking and persistent forms. Two ranks.
#include <string.h>

#include "harness.h"

typedef int Blocking(const void*, int, MPI_Datatype, int, int, MPI_Comm);
typedef int Nonblocking(const void*, int, MPI_Datatype, int, int, MPI_Comm, MPI_Request*);

static const struct Mode {
  const char* name;
  Blocking* blocking;
  Nonblocking* immediate;
  Nonblocking* persistent;
} modes[] = {
    {"standard", MPI_Send, MPI_Isend, MPI_Send_init},
    {"synchronous", MPI_Ssend, MPI_Issend, MPI_Ssend_init},
    {"buffered", MPI_Bsend, MPI_Ibsend, MPI_Bsend_init},
    {"ready", MPI_Rsend, MPI_Irsend, MPI_Rsend_init},
};
enum { READY = 3 };
enum Form { BLOCKING, IMMEDIATE, PERSISTENT, FORMS };

// Spoils the buffer as soon as MPI hands it back.
static void send_in(const struct Mode* mode, enum Form form, int bytes, int destination) {
  unsigned char* out = patterned(bytes, bytes);
  MPI_Request request = MPI_REQUEST_NULL;
  if (form == BLOCKING) mode->blocking(out, bytes, MPI_BYTE, destination, 5, WORLD);
  if (form == IMMEDIATE) mode->immediate(out, bytes, MPI_BYTE, destination, 5, WORLD, &request);
  if (form == PERSISTENT) {
    mode->persistent(out, bytes, MPI_BYTE, destination, 5, WORLD, &request);
    MPI_Start(&request);
  }
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  memset(out, 0, bytes);
  if (form == PERSISTENT) MPI_Request_free(&request);
  CHECK(request == MPI_REQUEST_NULL);
}

static void* attach(int bytes) {
  void* buffer = blank(bytes);
  MPI_Buffer_attach(buffer, bytes);
  return buffer;
}

static void detach(const void* attached, int attached_bytes) {
  void* buffer;
  int bytes;
  MPI_Buffer_detach(&buffer, &bytes);
  CHECK(buffer == attached);
  CHECK_EQ(bytes, attached_bytes);
  memset(buffer, 0, bytes);
}

static void for_each_send(int mode_count, void (*exchange)(const struct Mode*, enum Form, int bytes)) {
  for (int mode = 0; mode < mode_count; ++mode) {
    for (enum Form form = 0; form < FORMS; ++form) {
      const void* attached = attach(2 * MIB);
      FOR_EACH_SIZE(bytes) {
        note("%s, form %d, %d bytes", modes[mode].name, form, bytes);
        exchange(&modes[mode], form, bytes);
      }
      detach(attached, 2 * MIB);
      release_buffers();
    }
  }
}

static void exchange_with_posted_receive(const struct Mode* mode, enum Form form, int bytes, int peer) {
  MPI_Request receive;
  MPI_Status status;
  unsigned char* in = blank(bytes + 8);
  MPI_Irecv(in, bytes + 8, MPI_BYTE, peer, 5, WORLD, &receive);
  if (peer != rank) MPI_Barrier(WORLD);
  send_in(mode, form, bytes, peer);
  MPI_Wait(&receive, &status);
  CHECK_STATUS(status, peer, 5, bytes);
  CHECK(has_pattern(in, bytes, bytes) && is_blank(in + bytes, 8));
}

static void with_peer(const struct Mode* mode, enum Form form, int bytes) {
  exchange_with_posted_receive(mode, form, bytes, next);
}
CASE(every_send_reaches_a_posted_receive) { for_each_send(LENGTH(modes), with_peer); }

static void with_self(const struct Mode* mode, enum Form form, int bytes) {
  exchange_with_posted_receive(mode, form, bytes, rank);
}
CASE(every_send_reaches_its_own_rank) { for_each_send(LENGTH(modes), with_self); }

static void before_the_receive(const struct Mode* mode, enum Form form, int bytes) {
  if (rank == 0) {
    send_in(mode, form, bytes, 1);
  } else {
    MPI_Probe(0, 5, WORLD, MPI_STATUS_IGNORE);
    expect_pattern(bytes, bytes, 0, 5, WORLD);
  }
}
CASE(every_send_waits_for_a_late_receive) { for_each_send(READY, before_the_receive); }

CASE(sends_to_no_process_complete_at_once) {
  for (int mode = 0; mode < LENGTH(modes); ++mode) {
    for (enum Form form = 0; form < FORMS; ++form) send_in(&modes[mode], form, 100000, MPI_PROC_NULL);
  }
}

CASE(blocking_receives_from_no_process_are_empty_on_an_intercommunicator) {
  MPI_Comm inter = even_to_odd();
  MPI_Status statuses[3];
  MPI_Message message;
  MPI_Recv(NULL, 0, MPI_BYTE, MPI_PROC_NULL, 1, inter, &statuses[0]);
  MPI_Sendrecv(NULL, 0, MPI_BYTE, MPI_PROC_NULL, 1, NULL, 0, MPI_BYTE, MPI_PROC_NULL, 1, inter, &statuses[1]);
  MPI_Mprobe(MPI_PROC_NULL, 1, inter, &message, MPI_STATUS_IGNORE);
  MPI_Mrecv(NULL, 0, MPI_BYTE, &message, &statuses[2]);
  for (int i = 0; i < LENGTH(statuses); ++i) CHECK_STATUS(statuses[i], MPI_PROC_NULL, MPI_ANY_TAG, 0);
  MPI_Comm_free(&inter);
}

// MPICH 4.0 gives the nonblocking ones a source of 0.
FAIRLEAD_CASE(receives_from_no_process_are_empty) {
  unsigned char* in = blank(8);
  MPI_Status statuses[5];
  MPI_Request request;
  MPI_Recv(in, 8, MPI_BYTE, MPI_PROC_NULL, 1, WORLD, &statuses[0]);
  MPI_Irecv(in, 8, MPI_BYTE, MPI_PROC_NULL, 1, WORLD, &request);
  MPI_Wait(&request, &statuses[1]);
  MPI_Recv_init(in, 8, MPI_BYTE, MPI_PROC_NULL, 1, WORLD, &request);
  MPI_Start(&request);
  MPI_Wait(&request, &statuses[2]);
  MPI_Request_free(&request);
  MPI_Sendrecv(blank(8), 8, MPI_BYTE, MPI_PROC_NULL, 1, in, 8, MPI_BYTE, MPI_PROC_NULL, 1, WORLD, &statuses[3]);
  MPI_Sendrecv_replace(in, 8, MPI_BYTE, MPI_PROC_NULL, 1, MPI_PROC_NULL, 1, WORLD, &statuses[4]);
  for (int i = 0; i < LENGTH(statuses); ++i) {
    note("call %d", i);
    CHECK_STATUS(statuses[i], MPI_PROC_NULL, MPI_ANY_TAG, 0);
  }
  CHECK(is_blank(in, 8));
}

CASE(a_synchronous_send_is_not_completed_by_a_probe) {
  for (int peer = 0; peer < 2; ++peer) {
    FOR_EACH_SIZE(bytes) {
      note("%d bytes to rank %d", bytes, peer);
      MPI_Request send = MPI_REQUEST_NULL;
      if (rank == 0) MPI_Issend(patterned(bytes, 1), bytes, MPI_BYTE, peer, 0, WORLD, &send);
      if (rank == peer) MPI_Probe(0, 0, WORLD, MPI_STATUS_IGNORE);
      MPI_Barrier(WORLD);
      if (rank == 0) CHECK(stays_pending(&send));
      MPI_Barrier(WORLD);
      if (rank == peer) expect_pattern(bytes, 1, 0, 0, WORLD);
      MPI_Wait(&send, MPI_STATUS_IGNORE);
    }
  }
}

CASE(a_blocking_synchronous_send_returns_only_after_a_match) {
  if (rank == 0) {
    MPI_Ssend(patterned(8, 1), 8, MPI_BYTE, 1, 0, WORLD);
    MPI_Send(NULL, 0, MPI_BYTE, 1, 1, WORLD);
    return;
  }
  MPI_Request returned;
  MPI_Irecv(NULL, 0, MPI_BYTE, 0, 1, WORLD, &returned);
  MPI_Probe(0, 0, WORLD, MPI_STATUS_IGNORE);
  for (int i = 0; i < 10; ++i) CHECK(stays_pending(&returned));
  expect_pattern(8, 1, 0, 0, WORLD);
  MPI_Wait(&returned, MPI_STATUS_IGNORE);
}

CASE(buffered_sends_complete_with_no_receive_and_fit_the_stated_room) {
  const int room = FORMS * (LARGE + MPI_BSEND_OVERHEAD);
  const void* attached = attach(room);
  for (enum Form form = 0; form < FORMS; ++form) send_in(&modes[2], form, LARGE, next);
  MPI_Barrier(WORLD);
  for (enum Form form = 0; form < FORMS; ++form) expect_pattern(LARGE, LARGE, previous, 5, WORLD);
  detach(attached, room);
}

CASE(detaching_waits_for_buffered_sends) {
  if (rank == 0) {
    const void* attached = attach(2 * LARGE);
    MPI_Bsend(patterned(LARGE, 1), LARGE, MPI_BYTE, 1, 0, WORLD);
    detach(attached, 2 * LARGE);
  } else {
    sleep_ms(20);
    expect_pattern(LARGE, 1, 0, 0, WORLD);
  }
}

CASE(a_shift_with_open_ends_moves_every_size) {
  FOR_EACH_SIZE(bytes) {
    MPI_Status status;
    unsigned char* in = blank(bytes);
    MPI_Sendrecv(patterned(bytes, 3), bytes, MPI_BYTE, rank == 0 ? 1 : MPI_PROC_NULL, 2, in, bytes, MPI_BYTE,
                 rank == 0 ? MPI_PROC_NULL : MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &status);
    if (rank == 1) CHECK_STATUS(status, 0, 2, bytes);
    CHECK(rank == 1 ? has_pattern(in, bytes, 3) : is_blank(in, bytes));
  }
}

CASE(sendrecv_replace_swaps_buffers) {
  FOR_EACH_SIZE(bytes) {
    note("%d bytes", bytes);
    MPI_Status status;
    unsigned char* buffer = patterned(bytes, rank);
    MPI_Sendrecv_replace(buffer, bytes, MPI_BYTE, next, rank, previous, previous, WORLD, &status);
    CHECK_STATUS(status, previous, previous, bytes);
    MPI_Sendrecv_replace(buffer, bytes, MPI_BYTE, rank, 0, rank, 0, WORLD, &status);
    CHECK(has_pattern(buffer, bytes, previous));
  }
}

CASE(sendrecv_replace_leaves_the_gaps_of_a_datatype) {
  FOR_EACH_SIZE(bytes) {
    MPI_Datatype type = every_other_byte(bytes);
    unsigned char* buffer = patterned(2 * bytes, rank);
    MPI_Sendrecv_replace(buffer, 1, type, next, 0, previous, 0, WORLD, MPI_STATUS_IGNORE);
    for (int i = 0; i < 2 * bytes; ++i) CHECK_EQ(buffer[i], pattern_at(i, i % 2 ? rank : previous));
    MPI_Type_free(&type);
  }
}
