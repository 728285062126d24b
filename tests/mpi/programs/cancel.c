// MPI_Cancel: either the message moves or the request is cancelled, never both. Two ranks.
#include "harness.h"

CASE(a_cancelled_receive_takes_no_message) {
  for (enum Way way = 0; way < WAYS; ++way) {
    MPI_Request receive, send;
    MPI_Status status;
    unsigned char* in = blank(8);
    MPI_Irecv(in, 8, MPI_BYTE, way & 1 ? MPI_ANY_SOURCE : previous, way & 2 ? MPI_ANY_TAG : 0, WORLD, &receive);
    MPI_Cancel(&receive);
    complete(way, &receive, &status);
    CHECK(was_cancelled(&status) && receive == MPI_REQUEST_NULL);
    MPI_Barrier(WORLD);
    MPI_Isend(patterned(8, way), 8, MPI_BYTE, next, 0, WORLD, &send);
    status = expect_pattern(8, way, previous, 0, WORLD);
    CHECK(!was_cancelled(&status) && is_blank(in, 8));
    MPI_Wait(&send, MPI_STATUS_IGNORE);
    MPI_Barrier(WORLD);
  }
}

CASE(cancelling_one_receive_keeps_the_order_of_the_rest) {
  int in[3] = {-1, -1, -1};
  MPI_Request receives[3];
  for (int i = 0; i < 3; ++i) MPI_Irecv(&in[i], 1, MPI_INT, previous, 0, WORLD, &receives[i]);
  MPI_Cancel(&receives[1]);
  MPI_Wait(&receives[1], MPI_STATUS_IGNORE);
  MPI_Barrier(WORLD);
  for (int i = 0; i < 2; ++i) MPI_Send(&i, 1, MPI_INT, next, 0, WORLD);
  MPI_Waitall(3, receives, MPI_STATUSES_IGNORE);
  CHECK(in[0] == 0 && in[1] == -1 && in[2] == 1);
}

CASE(a_receive_cancelled_too_late_is_whole) {
  FOR_EACH_SIZE(bytes) {
    MPI_Request send, receive;
    MPI_Status status;
    unsigned char* in = blank(bytes);
    MPI_Isend(patterned(bytes, 1), bytes, MPI_BYTE, next, 0, WORLD, &send);
    MPI_Probe(previous, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Irecv(in, bytes, MPI_BYTE, previous, 0, WORLD, &receive);
    MPI_Cancel(&receive);
    MPI_Wait(&receive, &status);
    CHECK(was_cancelled(&status) ? is_blank(in, bytes) : has_pattern(in, bytes, 1));
    if (was_cancelled(&status)) expect_pattern(bytes, 1, previous, 0, WORLD);
    MPI_Wait(&send, MPI_STATUS_IGNORE);
  }
}

CASE(a_cancelled_persistent_receive_starts_again) {
  int in = -1;
  MPI_Request receive;
  MPI_Status status;
  MPI_Recv_init(&in, 1, MPI_INT, previous, 0, WORLD, &receive);
  MPI_Start(&receive);
  MPI_Cancel(&receive);
  MPI_Wait(&receive, &status);
  CHECK(was_cancelled(&status));
  MPI_Start(&receive);
  MPI_Barrier(WORLD);
  MPI_Send(&rank, 1, MPI_INT, next, 0, WORLD);
  MPI_Wait(&receive, &status);
  CHECK(!was_cancelled(&status) && in == previous);
  MPI_Request_free(&receive);
}

CASE(a_send_cancelled_too_late_is_delivered) {
  FOR_EACH_SIZE(bytes) {
    MPI_Request send;
    MPI_Status status;
    MPI_Issend(patterned(bytes, 1), bytes, MPI_BYTE, next, 0, WORLD, &send);
    expect_pattern(bytes, 1, previous, 0, WORLD);
    MPI_Barrier(WORLD);
    MPI_Cancel(&send);
    MPI_Wait(&send, &status);
    CHECK(!was_cancelled(&status));
  }
}

static void cancel_unreceived_send(int bytes, bool synchronous, int destination, int source) {
  note("%d bytes to rank %d, synchronous %d", bytes, destination, synchronous);
  MPI_Request send;
  MPI_Status status;
  (synchronous ? MPI_Issend : MPI_Isend)(patterned(bytes, 1), bytes, MPI_BYTE, destination, 0, WORLD, &send);
  MPI_Cancel(&send);
  MPI_Wait(&send, &status);
  int cancelled = was_cancelled(&status), found;
  CHECK(cancelled || !synchronous);
  MPI_Sendrecv_replace(&cancelled, 1, MPI_INT, destination, 1, source, 1, WORLD, MPI_STATUS_IGNORE);
  if (!cancelled) expect_pattern(bytes, 1, source, 0, WORLD);
  MPI_Iprobe(source, 0, WORLD, &found, MPI_STATUS_IGNORE);
  CHECK(!found);
  MPI_Barrier(WORLD);
}

// Open MPI cannot cancel a send, and waits for ever.
FAIRLEAD_CASE(the_wait_for_a_cancelled_send_needs_no_receive) {
  for (int synchronous = 0; synchronous < 2; ++synchronous) {
    FOR_EACH_SIZE(bytes) {
      cancel_unreceived_send(bytes, synchronous, next, previous);
      cancel_unreceived_send(bytes, synchronous, rank, rank);
    }
  }
}

// mpi4py's tests take a send to self that is not cancelled at the first look to be there for receiving.
FAIRLEAD_CASE(a_cancelled_send_to_self_is_settled_at_once) {
  FOR_EACH_SIZE(bytes) {
    MPI_Request send;
    MPI_Status status;
    int done;
    MPI_Issend(patterned(bytes, 1), bytes, MPI_BYTE, rank, 0, WORLD, &send);
    MPI_Cancel(&send);
    MPI_Test(&send, &done, &status);
    CHECK(done && was_cancelled(&status));
  }
}

CASE(a_cancelled_receive_forgets_the_message_before_it) {
  MPI_Request receive;
  MPI_Status status;
  MPI_Irecv(blank(100), 100, MPI_BYTE, previous, 0, WORLD, &receive);
  send_pattern(100, 1, next, 0, WORLD);
  MPI_Wait(&receive, MPI_STATUS_IGNORE);
  MPI_Irecv(blank(8), 8, MPI_BYTE, previous, 77, WORLD, &receive);
  MPI_Cancel(&receive);
  CHECK_EQ(MPI_Wait(&receive, &status), MPI_SUCCESS);
  CHECK(was_cancelled(&status));
}
