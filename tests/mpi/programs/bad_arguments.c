// Each kind of bad argument gives the standard's error class, from every call that takes it. Two ranks.
#include "harness.h"

struct Arguments {
  void* buffer;
  int count;
  MPI_Datatype type;
  int peer, tag;
  MPI_Comm comm;
};

static struct Arguments good(void) {
  MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
  MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
  return (struct Arguments){blank(64), 1, MPI_INT, next, 0, WORLD};
}

#define SPREAD(a) (a).buffer, (a).count, (a).type, (a).peer, (a).tag

static void sends_give(int expected, struct Arguments a) {
  MPI_Request request;
  CHECK_CLASS(MPI_Send(SPREAD(a), a.comm), expected);
  CHECK_CLASS(MPI_Ssend(SPREAD(a), a.comm), expected);
  CHECK_CLASS(MPI_Bsend(SPREAD(a), a.comm), expected);
  CHECK_CLASS(MPI_Rsend(SPREAD(a), a.comm), expected);
  CHECK_CLASS(MPI_Isend(SPREAD(a), a.comm, &request), expected);
  CHECK_CLASS(MPI_Issend(SPREAD(a), a.comm, &request), expected);
  CHECK_CLASS(MPI_Ibsend(SPREAD(a), a.comm, &request), expected);
  CHECK_CLASS(MPI_Irsend(SPREAD(a), a.comm, &request), expected);
  CHECK_CLASS(MPI_Send_init(SPREAD(a), a.comm, &request), expected);
  CHECK_CLASS(MPI_Ssend_init(SPREAD(a), a.comm, &request), expected);
  CHECK_CLASS(MPI_Bsend_init(SPREAD(a), a.comm, &request), expected);
  CHECK_CLASS(MPI_Rsend_init(SPREAD(a), a.comm, &request), expected);
  CHECK_CLASS(MPI_Sendrecv(SPREAD(a), blank(4), 1, MPI_INT, previous, 77, a.comm, MPI_STATUS_IGNORE), expected);
  CHECK_CLASS(MPI_Sendrecv_replace(SPREAD(a), previous, 77, a.comm, MPI_STATUS_IGNORE), expected);
}

static void receives_give(int expected, struct Arguments a) {
  MPI_Request request;
  CHECK_CLASS(MPI_Recv(SPREAD(a), a.comm, MPI_STATUS_IGNORE), expected);
  CHECK_CLASS(MPI_Irecv(SPREAD(a), a.comm, &request), expected);
  CHECK_CLASS(MPI_Recv_init(SPREAD(a), a.comm, &request), expected);
  CHECK_CLASS(MPI_Sendrecv(&rank, 1, MPI_INT, next, 77, SPREAD(a), a.comm, MPI_STATUS_IGNORE), expected);
}

static void probes_give(int expected, struct Arguments a) {
  int found;
  MPI_Message message;
  CHECK_CLASS(MPI_Probe(a.peer, a.tag, a.comm, MPI_STATUS_IGNORE), expected);
  CHECK_CLASS(MPI_Iprobe(a.peer, a.tag, a.comm, &found, MPI_STATUS_IGNORE), expected);
  CHECK_CLASS(MPI_Mprobe(a.peer, a.tag, a.comm, &message, MPI_STATUS_IGNORE), expected);
  CHECK_CLASS(MPI_Improbe(a.peer, a.tag, a.comm, &found, &message, MPI_STATUS_IGNORE), expected);
}

static void transfers_give(int expected, struct Arguments a) {
  sends_give(expected, a);
  receives_give(expected, a);
}

CASE(a_rank_outside_the_communicator) {
  struct Arguments a = good();
  const int bad[] = {ranks, INT32_MAX, -77};
  for (int i = 0; i < LENGTH(bad); ++i) {
    a.peer = bad[i];
    transfers_give(MPI_ERR_RANK, a);
    probes_give(MPI_ERR_RANK, a);
  }
  a.peer = MPI_ANY_SOURCE;
  sends_give(MPI_ERR_RANK, a);
}

CASE(a_negative_tag) {
  struct Arguments a = good();
  a.tag = -77;
  transfers_give(MPI_ERR_TAG, a);
  probes_give(MPI_ERR_TAG, a);
  a.tag = MPI_ANY_TAG;
  sends_give(MPI_ERR_TAG, a);
}

CASE(a_negative_count) {
  struct Arguments a = good();
  a.count = -1;
  transfers_give(MPI_ERR_COUNT, a);
}

CASE(a_null_datatype) {
  struct Arguments a = good();
  a.type = MPI_DATATYPE_NULL;
  transfers_give(MPI_ERR_TYPE, a);
}

CASE(a_null_communicator) {
  struct Arguments a = good();
  a.comm = MPI_COMM_NULL;
  transfers_give(MPI_ERR_COMM, a);
}

// Open MPI ends the job on these two, whatever the handler.
FAIRLEAD_CASE(a_null_message) {
  MPI_Message message = MPI_MESSAGE_NULL;
  MPI_Request request;
  const struct Arguments a = good();
  CHECK_CLASS(MPI_Mrecv(a.buffer, 1, MPI_INT, &message, MPI_STATUS_IGNORE), MPI_ERR_REQUEST);
  CHECK_CLASS(MPI_Imrecv(a.buffer, 1, MPI_INT, &message, &request), MPI_ERR_REQUEST);
}

FAIRLEAD_CASE(a_null_communicator_in_a_probe) {
  struct Arguments a = good();
  a.comm = MPI_COMM_NULL;
  probes_give(MPI_ERR_COMM, a);
}

// Open MPI checks these two in some calls only.
FAIRLEAD_CASE(a_datatype_that_is_not_committed) {
  struct Arguments a = good();
  MPI_Type_vector(2, 1, 2, MPI_INT, &a.type);
  transfers_give(MPI_ERR_TYPE, a);
  MPI_Type_free(&a.type);
}

FAIRLEAD_CASE(a_null_buffer) {
  struct Arguments a = good();
  a.buffer = NULL;
  transfers_give(MPI_ERR_BUFFER, a);
}

CASE(a_refused_matched_receive_keeps_its_message) {
  MPI_Message message;
  MPI_Request request;
  const struct Arguments a = good();
  send_pattern(8, 1, next, 0, WORLD);
  MPI_Mprobe(previous, 0, WORLD, &message, MPI_STATUS_IGNORE);
  CHECK_CLASS(MPI_Mrecv(a.buffer, -1, MPI_BYTE, &message, MPI_STATUS_IGNORE), MPI_ERR_COUNT);
  CHECK_CLASS(MPI_Imrecv(a.buffer, 8, MPI_DATATYPE_NULL, &message, &request), MPI_ERR_TYPE);
  CHECK_EQ(MPI_Mrecv(a.buffer, 8, MPI_BYTE, &message, MPI_STATUS_IGNORE), MPI_SUCCESS);
  CHECK(has_pattern(a.buffer, 8, 1));
}

// After this error, Open MPI delivers nothing more to the same rank.
FAIRLEAD_CASE(a_buffered_send_without_room) {
  void* buffer;
  int bytes;
  good();
  CHECK_CLASS(MPI_Bsend(blank(LARGE), LARGE, MPI_BYTE, next, 0, WORLD), MPI_ERR_BUFFER);
  MPI_Buffer_attach(blank(KIB), KIB);
  CHECK_CLASS(MPI_Bsend(blank(LARGE), LARGE, MPI_BYTE, next, 0, WORLD), MPI_ERR_BUFFER);
  MPI_Buffer_detach(&buffer, &bytes);
}

FAIRLEAD_CASE(a_second_buffer_for_buffered_sends) {
  void* buffer;
  int bytes;
  good();
  MPI_Buffer_attach(blank(KIB), KIB);
#if defined(MPICH) && MPICH_NUMVERSION >= 50000000
  CHECK_CLASS(MPI_Buffer_attach(blank(KIB), KIB), MPI_ERR_OTHER);  // The host's own answer.
#else
  CHECK_CLASS(MPI_Buffer_attach(blank(KIB), KIB), MPI_ERR_BUFFER);
#endif
  MPI_Buffer_detach(&buffer, &bytes);
}

CASE(a_null_request) {
  MPI_Request request = MPI_REQUEST_NULL;
  good();
  CHECK_CLASS(MPI_Start(&request), MPI_ERR_REQUEST);
  CHECK_CLASS(MPI_Cancel(&request), MPI_ERR_REQUEST);
  CHECK_CLASS(MPI_Request_free(&request), MPI_ERR_REQUEST);
}

FAIRLEAD_CASE(starting_a_request_that_is_active_or_not_persistent) {
  MPI_Request requests[2];
  const struct Arguments a = good();
  MPI_Irecv(SPREAD(a), WORLD, &requests[0]);
  MPI_Recv_init(SPREAD(a), WORLD, &requests[1]);
  MPI_Start(&requests[1]);
  for (int i = 0; i < 2; ++i) {
    CHECK_CLASS(MPI_Start(&requests[i]), MPI_ERR_REQUEST);
    CHECK_CLASS(MPI_Startall(1, &requests[i]), MPI_ERR_REQUEST);
    MPI_Cancel(&requests[i]);
    MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
  }
  MPI_Request_free(&requests[1]);
}

// The standard names no class for these.
CASE(null_results_and_negative_array_lengths_are_errors) {
  MPI_Request request;
  int number;
  const struct Arguments a = good();
  CHECK(MPI_Isend(SPREAD(a), WORLD, NULL) != MPI_SUCCESS);
  CHECK(MPI_Irecv(SPREAD(a), WORLD, NULL) != MPI_SUCCESS);
  CHECK(MPI_Wait(NULL, MPI_STATUS_IGNORE) != MPI_SUCCESS);
  CHECK(MPI_Waitall(1, NULL, MPI_STATUSES_IGNORE) != MPI_SUCCESS);
  MPI_Irecv(SPREAD(a), WORLD, &request);
  CHECK(MPI_Test(&request, NULL, MPI_STATUS_IGNORE) != MPI_SUCCESS);
  CHECK(MPI_Testany(1, &request, NULL, &number, MPI_STATUS_IGNORE) != MPI_SUCCESS);
  CHECK(MPI_Testall(1, &request, NULL, MPI_STATUSES_IGNORE) != MPI_SUCCESS);
  CHECK(MPI_Testsome(1, &request, NULL, &number, MPI_STATUSES_IGNORE) != MPI_SUCCESS);
  CHECK(MPI_Waitall(-1, &request, MPI_STATUSES_IGNORE) != MPI_SUCCESS);
  CHECK(MPI_Waitany(-1, &request, &number, MPI_STATUS_IGNORE) != MPI_SUCCESS);
  MPI_Cancel(&request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
}

// A refused MPI_Sendrecv that had started one half would spoil this ring, which uses its tag.
CASE(refused_calls_leave_nothing_behind) { ring_of_all_sizes(WORLD); }

NAMED_CASE(a_bad_argument_is_fatal_by_default) { MPI_Send(&rank, 1, MPI_INT, ranks, 0, WORLD); }
