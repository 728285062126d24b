// A message longer than its receive: an error through the communicator's handler, and no byte too many. Two ranks.
// Open MPI 4.1 overruns the buffer of a large one.
#include "harness.h"

static MPI_Comm comm;
static int handled, handled_class;

static void handler(MPI_Comm* where, int* code, ...) {
  CHECK(*where == comm);
  ++handled;
  handled_class = class_of(*code);
}

static void open_comm(void) {
  MPI_Errhandler errhandler;
  MPI_Comm_dup(WORLD, &comm);
  MPI_Comm_create_errhandler(handler, &errhandler);
  MPI_Comm_set_errhandler(comm, errhandler);
  MPI_Errhandler_free(&errhandler);
}

// After the ways to complete an MPI_Irecv come the other receives.
enum { RECV = WAYS, PERSISTENT, MRECV, IMRECV, SENDRECV, REPLACE, RECEIVES };

static int receive_by_request(int how, void* in, int count, MPI_Datatype type, int source, MPI_Status* status) {
  MPI_Request request;
  MPI_Irecv(in, count, type, source, 3, comm, &request);
  const int code = complete(how, &request, status);
  CHECK(request == MPI_REQUEST_NULL);
  if (how < WAITSOME) return code;
  CHECK_CLASS(code, MPI_ERR_IN_STATUS);
  return status->MPI_ERROR;
}

static int receive(int how, void* in, int count, MPI_Datatype type, int source, MPI_Status* status) {
  MPI_Request request;
  MPI_Message message;
  if (how < WAYS) return receive_by_request(how, in, count, type, source, status);
  if (how == RECV) return MPI_Recv(in, count, type, source, 3, comm, status);
  if (how == SENDRECV)
    return MPI_Sendrecv(NULL, 0, MPI_BYTE, MPI_PROC_NULL, 0, in, count, type, source, 3, comm, status);
  if (how == REPLACE) return MPI_Sendrecv_replace(in, count, type, MPI_PROC_NULL, 0, source, 3, comm, status);
  if (how == PERSISTENT) {
    MPI_Recv_init(in, count, type, source, 3, comm, &request);
    MPI_Start(&request);
  } else {
    MPI_Mprobe(source, 3, comm, &message, MPI_STATUS_IGNORE);
    if (how == MRECV) return MPI_Mrecv(in, count, type, &message, status);
    MPI_Imrecv(in, count, type, &message, &request);
  }
  const int code = MPI_Wait(&request, status);
  if (request != MPI_REQUEST_NULL) MPI_Request_free(&request);
  return code;
}

static void truncate_once(int how, int bytes, int room, bool strided, bool to_self) {
  note("receive %d, %d bytes into %d, strided %d, to self %d", how, bytes, room, strided, to_self);
  const int source = to_self ? rank : previous, span = strided ? 2 * room : room;
  MPI_Request send;
  MPI_Status status;
  MPI_Datatype gaps = every_other_byte(room);
  unsigned char* in = blank(span + bytes);
  handled = 0;
  MPI_Isend(patterned(bytes, 1), bytes, MPI_BYTE, to_self ? rank : next, 3, comm, &send);
  CHECK_CLASS(receive(how, in, strided ? 1 : room, strided ? gaps : MPI_BYTE, source, &status), MPI_ERR_TRUNCATE);
  CHECK(status.MPI_SOURCE == source && status.MPI_TAG == 3);
  CHECK_EQ(handled, 1);
  CHECK_EQ(handled_class, MPI_ERR_TRUNCATE);
  CHECK_EQ(MPI_Wait(&send, MPI_STATUS_IGNORE), MPI_SUCCESS);
  CHECK(is_blank(in + span, bytes));
  for (int i = 1; strided && i < span; i += 2) CHECK_EQ(in[i], BLANK);
  MPI_Type_free(&gaps);
  release_buffers();
}

CASE(a_short_message_is_truncated_in_every_wait) {
  open_comm();
  for (int how = 0; how <= RECV; ++how) truncate_once(how, 40, 39, false, false);
  MPI_Comm_free(&comm);
}

FAIRLEAD_CASE(every_size_is_truncated_in_every_receive) {
  open_comm();
  for (int how = 0; how < RECEIVES; ++how) {
    FOR_EACH_SIZE(bytes) {
      if (bytes == 0) continue;
      truncate_once(how, bytes, bytes - 1, false, false);
      truncate_once(how, bytes, 0, false, false);
      truncate_once(how, bytes, bytes / 3, true, false);
      truncate_once(how, bytes, bytes / 2, false, true);
    }
  }
  ring_of_all_sizes(comm);
  MPI_Comm_free(&comm);
}

CASE(waitall_says_which_receive_was_truncated) {
  MPI_Request requests[3];
  MPI_Status statuses[3];
  unsigned char* in[3] = {blank(100), blank(100), blank(100)};
  open_comm();
  for (int i = 0; i < 3; ++i) MPI_Irecv(in[i], i == 1 ? 10 : 100, MPI_BYTE, previous, i, comm, &requests[i]);
  for (int i = 0; i < 3; ++i) send_pattern(100, i, next, i, comm);
  CHECK_CLASS(MPI_Waitall(3, requests, statuses), MPI_ERR_IN_STATUS);
  CHECK_CLASS(statuses[1].MPI_ERROR, MPI_ERR_TRUNCATE);
  for (int i = 0; i < 3; i += 2) {
    CHECK(statuses[i].MPI_ERROR == MPI_SUCCESS || statuses[i].MPI_ERROR == MPI_ERR_PENDING);
    CHECK_EQ(MPI_Wait(&requests[i], MPI_STATUS_IGNORE), MPI_SUCCESS);
    CHECK(has_pattern(in[i], 100, i));
  }
  MPI_Comm_free(&comm);
}

static void check_both_truncated(enum Way way, MPI_Request* requests) {
  int truncated = 0;
  while (requests[0] != MPI_REQUEST_NULL || requests[1] != MPI_REQUEST_NULL) {
    MPI_Status statuses[2];
    int done = 1, indices[2], code;
    if (way == WAITALL)
      code = MPI_Waitall(2, requests, statuses);
    else if (way == TESTALL)
      code = MPI_Testall(2, requests, &done, statuses);
    else
      code = (way == WAITSOME ? MPI_Waitsome : MPI_Testsome)(2, requests, &done, indices, statuses);
    if (done == 0 && code == MPI_SUCCESS) continue;  // MPICH's MPI_Testall reports an error as soon as it has one.
    CHECK_CLASS(code, MPI_ERR_IN_STATUS);
    for (int i = 0; i < (way < WAITALL ? done : 2); ++i) {
      // MPICH 5.0 keeps the request then, and reports it again.
      if (done != 0 || requests[i] == MPI_REQUEST_NULL)
        truncated += class_of(statuses[i].MPI_ERROR) == MPI_ERR_TRUNCATE;
    }
  }
  CHECK_EQ(truncated, 2);
}

FAIRLEAD_CASE(no_error_is_lost_in_an_array_that_mixes_the_hosts_requests_with_fairleads) {
  MPI_Comm inter = even_to_odd(), intra;
  MPI_Comm_dup(WORLD, &intra);
  MPI_Comm_set_errhandler(inter, MPI_ERRORS_RETURN);
  MPI_Comm_set_errhandler(intra, MPI_ERRORS_RETURN);
#ifdef MPICH
  MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);  // It raises the errors of an array there.
#endif
  for (enum Way way = WAITSOME; way < WAYS; ++way) {
    note("way %d", way);
    MPI_Request requests[2];
    MPI_Irecv(blank(8), 4, MPI_BYTE, previous, 0, intra, &requests[0]);
    MPI_Irecv(blank(8), 4, MPI_BYTE, 0, 0, inter, &requests[1]);
    send_pattern(8, 1, next, 0, intra);
    send_pattern(8, 1, 0, 0, inter);
    check_both_truncated(way, requests);
  }
  MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_ARE_FATAL);
  MPI_Comm_free(&intra);
  MPI_Comm_free(&inter);
}

FAIRLEAD_CASE(fairleads_request_moves_while_the_hosts_error_is_repeated) {
  MPI_Comm inter = even_to_odd();
  MPI_Request requests[2];
  MPI_Comm_set_errhandler(inter, MPI_ERRORS_RETURN);
  MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
  send_pattern(8, 1, 0, 0, inter);
  MPI_Probe(0, 0, inter, MPI_STATUS_IGNORE);
  MPI_Irecv(blank(8), 4, MPI_BYTE, 0, 0, inter, &requests[1]);
  MPI_Irecv(blank(8), 4, MPI_BYTE, previous, 0, WORLD, &requests[0]);
  if (rank == 0) sleep_ms(50);
  send_pattern(8, 1, next, 0, WORLD);
  check_both_truncated(TESTALL, requests);
  MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_ARE_FATAL);
  MPI_Comm_free(&inter);
}

FAIRLEAD_CASE(the_hosts_request_has_its_error_field_set_when_only_fairleads_fails) {
  MPI_Comm inter = even_to_odd();
  MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
  for (enum Way way = WAITSOME; way < WAYS; ++way) {
    note("way %d", way);
    MPI_Request requests[2];
    MPI_Status statuses[2] = {{.MPI_ERROR = MPI_ERR_OTHER}, {.MPI_ERROR = MPI_ERR_OTHER}};
    int done = 0, indices[2] = {0, 1};
    MPI_Irecv(blank(8), 8, MPI_BYTE, 0, 0, inter, &requests[0]);
    MPI_Irecv(blank(8), 4, MPI_BYTE, previous, 0, WORLD, &requests[1]);
    send_pattern(8, 1, 0, 0, inter);
    while (!done) MPI_Request_get_status(requests[0], &done, MPI_STATUS_IGNORE);
    send_pattern(8, 1, next, 0, WORLD);
    for (done = 0; !done;) MPI_Request_get_status(requests[1], &done, MPI_STATUS_IGNORE);
    const int code = way == WAITSOME   ? MPI_Waitsome(2, requests, &done, indices, statuses)
                     : way == TESTSOME ? MPI_Testsome(2, requests, &done, indices, statuses)
                     : way == WAITALL  ? MPI_Waitall(2, requests, statuses)
                                       : MPI_Testall(2, requests, &done, statuses);
    CHECK_CLASS(code, MPI_ERR_IN_STATUS);
    for (int i = 0; i < 2; ++i) CHECK_CLASS(statuses[i].MPI_ERROR, indices[i] == 0 ? MPI_SUCCESS : MPI_ERR_TRUNCATE);
  }
  MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_ARE_FATAL);
  MPI_Comm_free(&inter);
}

NAMED_CASE(truncation_is_fatal_by_default) {
  if (rank == 0) send_pattern(100, 1, 1, 0, WORLD);
  if (rank == 1) MPI_Recv(blank(100), 10, MPI_BYTE, 0, 0, WORLD, MPI_STATUS_IGNORE);
}
