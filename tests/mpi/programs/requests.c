// Waits and tests on arrays that mix Fairlead's requests with the host's, null and inactive ones. Two ranks.
#include <string.h>

#include "harness.h"

enum Slot {
  NONE,
  OWN_RECEIVE,
  HOST_RECEIVE,
  INACTIVE,
  OWN_SEND,
  GENERALIZED,
  HOST_SEND,
  PERSISTENT,
  HOST_PERSISTENT,
  HOST_INACTIVE,
  BARRIER,
  NO_PROCESS,
  SLOTS
};

struct Mixture {
  MPI_Request requests[SLOTS];
  MPI_Status statuses[SLOTS];
  int completions[SLOTS];
  unsigned char* in[SLOTS];
};

static int query(void* state, MPI_Status* status) {
  (void)state;
  status->MPI_SOURCE = 0;
  status->MPI_TAG = GENERALIZED;
  MPI_Status_set_cancelled(status, 0);
  return MPI_Status_set_elements(status, MPI_BYTE, 3);
}
static int release(void* state) { return (void)state, MPI_SUCCESS; }
static int cancel(void* state, int done) { return (void)state, (void)done, MPI_SUCCESS; }

static void start(struct Mixture* mixture, MPI_Comm inter) {
  MPI_Request* requests = mixture->requests;
  unsigned char** in = mixture->in;
  memset(mixture, 0, sizeof *mixture);
  memset(mixture->statuses, 0x55, sizeof mixture->statuses);
  for (int slot = 0; slot < SLOTS; ++slot) in[slot] = blank(LARGE);
  requests[NONE] = MPI_REQUEST_NULL;
  MPI_Irecv(in[OWN_RECEIVE], LARGE, MPI_BYTE, previous, OWN_RECEIVE, WORLD, &requests[OWN_RECEIVE]);
  MPI_Irecv(in[HOST_RECEIVE], LARGE, MPI_BYTE, 0, HOST_RECEIVE, inter, &requests[HOST_RECEIVE]);
  MPI_Recv_init(in[INACTIVE], 8, MPI_BYTE, previous, INACTIVE, WORLD, &requests[INACTIVE]);
  MPI_Recv_init(in[HOST_INACTIVE], 8, MPI_BYTE, 0, HOST_INACTIVE, inter, &requests[HOST_INACTIVE]);
  MPI_Recv_init(in[PERSISTENT], 8, MPI_BYTE, previous, PERSISTENT, WORLD, &requests[PERSISTENT]);
  MPI_Recv_init(in[HOST_PERSISTENT], 8, MPI_BYTE, 0, HOST_PERSISTENT, inter, &requests[HOST_PERSISTENT]);
  MPI_Startall(2, &requests[PERSISTENT]);
  MPI_Grequest_start(query, release, cancel, NULL, &requests[GENERALIZED]);
  MPI_Grequest_complete(requests[GENERALIZED]);
  MPI_Irecv(in[NO_PROCESS], 8, MPI_BYTE, MPI_PROC_NULL, 0, WORLD, &requests[NO_PROCESS]);
  send_pattern(8, PERSISTENT, next, PERSISTENT, WORLD);
  send_pattern(8, HOST_PERSISTENT, 0, HOST_PERSISTENT, inter);
  if (rank == 1) sleep_ms(2);
  MPI_Isend(patterned(LARGE, OWN_RECEIVE), LARGE, MPI_BYTE, next, OWN_RECEIVE, WORLD, &requests[OWN_SEND]);
  MPI_Isend(patterned(LARGE, HOST_RECEIVE), LARGE, MPI_BYTE, 0, HOST_RECEIVE, inter, &requests[HOST_SEND]);
  MPI_Ibarrier(WORLD, &requests[BARRIER]);
}

static bool is_active(int slot) { return slot != NONE && slot != INACTIVE && slot != HOST_INACTIVE; }

static void record(struct Mixture* mixture, int slot, const MPI_Status* status) {
  CHECK(slot >= 0 && slot < SLOTS);
  ++mixture->completions[slot];
  mixture->statuses[slot] = *status;
}

static void finish_one_by_one(struct Mixture* mixture, enum Way way) {
  for (int slot = 0; slot < SLOTS; ++slot) {
    complete(way, &mixture->requests[slot], &mixture->statuses[slot]);
    mixture->completions[slot] = is_active(slot);
  }
}

static void finish_any(struct Mixture* mixture, enum Way way) {
  for (;;) {
    int slot, done = 1;
    MPI_Status status;
    if (way == WAITANY) MPI_Waitany(SLOTS, mixture->requests, &slot, &status);
    if (way != WAITANY) MPI_Testany(SLOTS, mixture->requests, &slot, &done, &status);
    if (!done) {
      CHECK_EQ(slot, MPI_UNDEFINED);
    } else if (slot != MPI_UNDEFINED) {
      record(mixture, slot, &status);
    } else {
      mixture->statuses[NONE] = mixture->statuses[INACTIVE] = mixture->statuses[HOST_INACTIVE] = status;
      return;
    }
  }
}

static void finish_some(struct Mixture* mixture, enum Way way) {
  for (int count = 0; count != MPI_UNDEFINED;) {
    int slots[SLOTS];
    MPI_Status statuses[SLOTS];
    (way == WAITSOME ? MPI_Waitsome : MPI_Testsome)(SLOTS, mixture->requests, &count, slots, statuses);
    CHECK(way == TESTSOME || count != 0);
    for (int i = 0; count != MPI_UNDEFINED && i < count; ++i) record(mixture, slots[i], &statuses[i]);
  }
}

static void finish_all(struct Mixture* mixture, enum Way way) {
  MPI_Request before[SLOTS];
  memcpy(before, mixture->requests, sizeof before);
  if (way == WAITALL) MPI_Waitall(SLOTS, mixture->requests, mixture->statuses);
  for (int done = way == WAITALL; !done;) {
    for (int slot = 0; slot < SLOTS; ++slot) CHECK(mixture->requests[slot] == before[slot]);
    MPI_Testall(SLOTS, mixture->requests, &done, mixture->statuses);
  }
  for (int slot = 0; slot < SLOTS; ++slot) mixture->completions[slot] = is_active(slot);
}

static void check_received(const struct Mixture* mixture, int slot, int source, int bytes) {
  CHECK_STATUS(mixture->statuses[slot], source, slot, bytes);
  CHECK(!was_cancelled(&mixture->statuses[slot]));
  CHECK(has_pattern(mixture->in[slot], bytes, slot));
}

static void check_and_free(struct Mixture* mixture, enum Way way) {
  check_received(mixture, OWN_RECEIVE, previous, LARGE);
  check_received(mixture, HOST_RECEIVE, 0, LARGE);
  check_received(mixture, PERSISTENT, previous, 8);
  check_received(mixture, HOST_PERSISTENT, 0, 8);
  CHECK_STATUS(mixture->statuses[GENERALIZED], 0, GENERALIZED, 3);
  CHECK_STATUS(mixture->statuses[NO_PROCESS], MPI_PROC_NULL, MPI_ANY_TAG, 0);
  CHECK(!was_cancelled(&mixture->statuses[OWN_SEND]));
  for (int slot = 0; slot < SLOTS; ++slot) {
    note("way %d, slot %d", way, slot);
    CHECK_EQ(mixture->completions[slot], is_active(slot));
    if (!is_active(slot) && way != WAITSOME && way != TESTSOME) {
      CHECK_STATUS(mixture->statuses[slot], MPI_ANY_SOURCE, MPI_ANY_TAG, 0);
      CHECK(!was_cancelled(&mixture->statuses[slot]));
    }
    const bool persistent = slot == INACTIVE || slot == HOST_INACTIVE || slot == PERSISTENT || slot == HOST_PERSISTENT;
    CHECK_EQ(mixture->requests[slot] != MPI_REQUEST_NULL, persistent);
    if (persistent) MPI_Request_free(&mixture->requests[slot]);
  }
}

static void complete_a_mixture_in_every_way(bool through_fortran_handles) {
  static void (*const finish[])(struct Mixture*, enum Way) = {finish_one_by_one, finish_any, finish_some, finish_all};
  MPI_Comm inter = even_to_odd();
  for (enum Way way = 0; way < WAYS; ++way) {
    struct Mixture mixture;
    note("way %d", way);
    start(&mixture, inter);
    for (int slot = 0; through_fortran_handles && slot < SLOTS; ++slot) {
      const MPI_Fint handle = MPI_Request_c2f(mixture.requests[slot]);
      CHECK_EQ(MPI_Request_c2f(mixture.requests[slot]), handle);
      CHECK(MPI_Request_f2c(handle) == mixture.requests[slot]);
    }
    finish[way / 2](&mixture, way);
    check_and_free(&mixture, way);
    release_buffers();
  }
  MPI_Comm_free(&inter);
}

CASE(every_wait_and_test_takes_a_mixed_array) { complete_a_mixture_in_every_way(false); }
CASE(every_kind_of_request_has_a_fortran_handle) { complete_a_mixture_in_every_way(true); }

CASE(empty_arrays_are_complete) {
  int index = 0, done = 0, count = 0;
  MPI_Request none = MPI_REQUEST_NULL;
  MPI_Waitall(0, &none, MPI_STATUSES_IGNORE);
  MPI_Waitany(0, &none, &index, MPI_STATUS_IGNORE);
  MPI_Testall(0, &none, &done, MPI_STATUSES_IGNORE);
  MPI_Waitsome(0, &none, &count, &index, MPI_STATUSES_IGNORE);
  CHECK(index == MPI_UNDEFINED && done && count == MPI_UNDEFINED);
}

CASE(every_wait_and_test_can_ignore_statuses) {
  for (enum Way way = 0; way < WAYS; ++way) {
    MPI_Request requests[2];
    unsigned char* in = blank(100);
    MPI_Irecv(in, 100, MPI_BYTE, previous, 0, WORLD, &requests[0]);
    MPI_Isend(patterned(100, way), 100, MPI_BYTE, next, 0, WORLD, &requests[1]);
    for (int i = 0; i < 2; ++i) complete(way, &requests[i], MPI_STATUS_IGNORE);
    CHECK(has_pattern(in, 100, way));
  }
}

CASE(get_status_makes_progress_and_keeps_the_request) {
  MPI_Request requests[2];
  MPI_Status status;
  unsigned char* in = blank(LARGE);
  MPI_Irecv(in, LARGE, MPI_BYTE, previous, 4, WORLD, &requests[0]);
  MPI_Isend(patterned(LARGE, 1), LARGE, MPI_BYTE, next, 4, WORLD, &requests[1]);
  for (int done = 0; !done;) MPI_Request_get_status(requests[0], &done, &status);
  CHECK_STATUS(status, previous, 4, LARGE);
  CHECK(has_pattern(in, LARGE, 1));
  MPI_Wait(&requests[0], &status);
  CHECK_STATUS(status, previous, 4, LARGE);
  MPI_Wait(&requests[1], MPI_STATUS_IGNORE);
}

CASE(a_persistent_request_moves_what_the_buffer_holds_at_each_start) {
  FOR_EACH_SIZE(bytes) {
    MPI_Request requests[2];
    unsigned char *in = blank(bytes), *out = blank(bytes);
    MPI_Recv_init(in, bytes, MPI_BYTE, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &requests[0]);
    MPI_Send_init(out, bytes, MPI_BYTE, next, 6, WORLD, &requests[1]);
    for (enum Way way = 0; way < WAYS; ++way) {
      MPI_Status status;
      fill(out, bytes, way);
      MPI_Startall(2, requests);
      complete(way, &requests[0], &status);
      complete(way, &requests[1], MPI_STATUS_IGNORE);
      CHECK_STATUS(status, previous, 6, bytes);
      CHECK(has_pattern(in, bytes, way));
    }
    for (int i = 0; i < 2; ++i) MPI_Request_free(&requests[i]);
  }
}

CASE(a_single_wait_leaves_the_error_field_alone) {
  MPI_Request send;
  MPI_Status status = {.MPI_ERROR = 12345};
  MPI_Isend(&rank, 1, MPI_INT, next, 0, WORLD, &send);
  MPI_Recv(blank(4), 1, MPI_INT, previous, 0, WORLD, &status);
  CHECK_EQ(status.MPI_ERROR, 12345);
  MPI_Wait(&send, &status);
  CHECK_EQ(status.MPI_ERROR, 12345);
}
