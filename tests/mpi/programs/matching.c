// Which receive gets which message: order, wildcards, probes and matched probes. Three ranks or more.
#include "harness.h"

enum { BURST = 40 };

// Jumps between small and large, so that neighbours take different routes.
static int size_of(int index) { return sizes[index * 7 % 15]; }
static unsigned seed_of(int source, int index) { return source * 1000 + index; }

// All other ranks send a burst to rank 0, where `take` finds the next message and checks it against `expected`.
static void check_order_of_each_sender(void (*take)(int* expected)) {
  if (rank == 0) {
    int expected[64] = {0};
    for (int i = 0; i < BURST * (ranks - 1); ++i) take(expected);
    return;
  }
  MPI_Request sends[BURST];
  for (int i = 0; i < BURST; ++i) {
    MPI_Isend(patterned(size_of(i), seed_of(rank, i)), size_of(i), MPI_BYTE, 0, BURST - i, WORLD, &sends[i]);
  }
  MPI_Waitall(BURST, sends, MPI_STATUSES_IGNORE);
}

static int check_next(const MPI_Status* status, int* expected) {
  const int index = expected[status->MPI_SOURCE]++;
  CHECK_EQ(status->MPI_TAG, BURST - index);
  CHECK_EQ(bytes_in(status), size_of(index));
  return index;
}

static void check_received(const MPI_Status* status, const void* in, int* expected) {
  const int index = check_next(status, expected);
  CHECK(has_pattern(in, size_of(index), seed_of(status->MPI_SOURCE, index)));
}

static void receive_probed(const MPI_Status* status, int* expected) {
  const int index = check_next(status, expected);
  expect_pattern(size_of(index), seed_of(status->MPI_SOURCE, index), status->MPI_SOURCE, MPI_ANY_TAG, WORLD);
}

static void by_receive(int* expected) {
  MPI_Status status;
  unsigned char* in = blank(300000);
  MPI_Recv(in, 300000, MPI_BYTE, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &status);
  check_received(&status, in, expected);
  release_buffers();
}
CASE(wildcard_receives_see_the_order_of_each_sender) { check_order_of_each_sender(by_receive); }

static void by_probe(int* expected) {
  MPI_Status status;
  MPI_Probe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &status);
  receive_probed(&status, expected);
}
CASE(probes_see_the_order_of_each_sender) { check_order_of_each_sender(by_probe); }

static void by_iprobe(int* expected) {
  MPI_Status status;
  for (int found = 0; !found;) MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &found, &status);
  receive_probed(&status, expected);
}
CASE(polled_probes_see_the_order_of_each_sender) { check_order_of_each_sender(by_iprobe); }

static void by_mprobe(int* expected) {
  MPI_Status probed, status;
  MPI_Message message;
  MPI_Mprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &message, &probed);
  unsigned char* in = blank(bytes_in(&probed));
  MPI_Mrecv(in, (int)bytes_in(&probed), MPI_BYTE, &message, &status);
  CHECK(message == MPI_MESSAGE_NULL);
  CHECK_STATUS(status, probed.MPI_SOURCE, probed.MPI_TAG, bytes_in(&probed));
  check_received(&status, in, expected);
}
CASE(matched_probes_see_the_order_of_each_sender) { check_order_of_each_sender(by_mprobe); }

static void by_improbe(int* expected) {
  MPI_Status status;
  MPI_Message message;
  MPI_Request request;
  for (int found = 0; !found;) MPI_Improbe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &found, &message, &status);
  unsigned char* in = blank(bytes_in(&status));
  MPI_Imrecv(in, (int)bytes_in(&status), MPI_BYTE, &message, &request);
  CHECK(message == MPI_MESSAGE_NULL);
  MPI_Wait(&request, &status);
  check_received(&status, in, expected);
}
CASE(polled_matched_probes_see_the_order_of_each_sender) { check_order_of_each_sender(by_improbe); }

CASE(the_earliest_posted_receive_wins_whatever_its_wildcards) {
  enum { COUNT = 64 };
  int in[COUNT];
  MPI_Request receives[COUNT];
  for (int i = 0; i < COUNT; ++i) {
    const int kind = (i * i + i / 3) % 4;
    MPI_Irecv(&in[i], 1, MPI_INT, kind & 1 ? MPI_ANY_SOURCE : previous, kind & 2 ? MPI_ANY_TAG : 9, WORLD,
              &receives[i]);
  }
  MPI_Barrier(WORLD);
  for (int i = 0; i < COUNT; ++i) MPI_Send(&i, 1, MPI_INT, next, 9, WORLD);
  MPI_Waitall(COUNT, receives, MPI_STATUSES_IGNORE);
  for (int i = 0; i < COUNT; ++i) CHECK_EQ(in[i], i);
}

CASE(a_tag_picks_a_later_message_first) {
  MPI_Request sends[BURST];
  for (int i = 0; i < BURST; ++i) MPI_Isend(patterned(size_of(i), i), size_of(i), MPI_BYTE, next, i, WORLD, &sends[i]);
  for (int i = BURST - 1; i >= 0; --i) expect_pattern(size_of(i), i, i % 2 ? previous : MPI_ANY_SOURCE, i, WORLD);
  MPI_Waitall(BURST, sends, MPI_STATUSES_IGNORE);
}

CASE(a_matched_probe_hides_its_message) {
  FOR_EACH_SIZE(bytes) {
    MPI_Request sends[2];
    MPI_Message message;
    for (int i = 0; i < 2; ++i) MPI_Isend(patterned(bytes, i), bytes, MPI_BYTE, next, 0, WORLD, &sends[i]);
    MPI_Mprobe(previous, 0, WORLD, &message, MPI_STATUS_IGNORE);
    expect_pattern(bytes, 1, previous, 0, WORLD);
    unsigned char* in = blank(bytes);
    message = MPI_Message_f2c(MPI_Message_c2f(message));
    MPI_Mrecv(in, bytes, MPI_BYTE, &message, MPI_STATUS_IGNORE);
    CHECK(has_pattern(in, bytes, 0));
    MPI_Waitall(2, sends, MPI_STATUSES_IGNORE);
  }
}

CASE(probes_of_no_process_succeed_at_once) {
  MPI_Status statuses[6];
  MPI_Message messages[2];
  MPI_Request request;
  int found[2];
  MPI_Probe(MPI_PROC_NULL, 0, WORLD, &statuses[0]);
  MPI_Iprobe(MPI_PROC_NULL, 0, WORLD, &found[0], &statuses[1]);
  MPI_Mprobe(MPI_PROC_NULL, 0, WORLD, &messages[0], &statuses[2]);
  MPI_Improbe(MPI_PROC_NULL, 0, WORLD, &found[1], &messages[1], &statuses[3]);
  CHECK(found[0] && found[1] && messages[0] == MPI_MESSAGE_NO_PROC && messages[1] == MPI_MESSAGE_NO_PROC);
  MPI_Mrecv(NULL, 0, MPI_BYTE, &messages[0], &statuses[4]);
  MPI_Imrecv(NULL, 0, MPI_BYTE, &messages[1], &request);
  MPI_Wait(&request, &statuses[5]);
  CHECK(messages[0] == MPI_MESSAGE_NULL && messages[1] == MPI_MESSAGE_NULL);
  for (int i = 0; i < LENGTH(statuses); ++i) CHECK_STATUS(statuses[i], MPI_PROC_NULL, MPI_ANY_TAG, 0);
}

CASE(the_largest_tag_survives) {
  int *limit, found;
  MPI_Request send;
  MPI_Comm_get_attr(WORLD, MPI_TAG_UB, &limit, &found);
  CHECK(found);
  MPI_Isend(patterned(8, 1), 8, MPI_BYTE, next, *limit, WORLD, &send);
  CHECK_EQ(expect_pattern(8, 1, previous, MPI_ANY_TAG, WORLD).MPI_TAG, *limit);
  MPI_Wait(&send, MPI_STATUS_IGNORE);
}

CASE(wildcards_never_catch_the_traffic_of_collectives) {
  int in, sum;
  MPI_Request receive;
  MPI_Comm copy;
  MPI_Irecv(&in, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &receive);
  MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, WORLD);
  MPI_Bcast(blank(LARGE), LARGE, MPI_BYTE, 1, WORLD);
  MPI_Comm_dup(WORLD, &copy);
  ring_of_all_sizes(copy);
  MPI_Comm_free(&copy);
  CHECK(stays_pending(&receive));
  MPI_Barrier(WORLD);
  MPI_Send(&rank, 1, MPI_INT, next, 0, WORLD);
  MPI_Wait(&receive, MPI_STATUS_IGNORE);
  CHECK_EQ(in, previous);
}

CASE(thousands_of_posted_receives_match_in_reverse) {
  enum { COUNT = 5000 };
  static int in[COUNT];
  static MPI_Request receives[COUNT];
  for (int i = 0; i < COUNT; ++i)
    MPI_Irecv(&in[i], 1, MPI_INT, i % 3 ? previous : MPI_ANY_SOURCE, i, WORLD, &receives[i]);
  MPI_Barrier(WORLD);
  for (int i = COUNT - 1; i >= 0; --i) {
    if (i % 100 == 0)
      MPI_Ssend(&i, 1, MPI_INT, next, i, WORLD);
    else
      MPI_Send(&i, 1, MPI_INT, next, i, WORLD);
  }
  MPI_Waitall(COUNT, receives, MPI_STATUSES_IGNORE);
  for (int i = 0; i < COUNT; ++i) CHECK_EQ(in[i], i);
}
