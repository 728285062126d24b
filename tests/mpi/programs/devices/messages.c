// Point-to-point calls with device pointers, on a communicator of Fairlead's and on one of the host's.
#include "twice.h"

enum { COUNT = 5000, ROOM = COUNT + 9 };

static MPI_Comm comm;
static MPI_Datatype type;
static int peer;

#define OUT pair->out, COUNT, type, peer, 0, comm
#define IN pair->in + 1, ROOM, type, peer, 0, comm

static void between_ranks_0_and_1(void (*calls)(const struct Pair*)) {
  MPI_Comm inter = even_to_odd();
  type = spaced_double();
  for (int is_hosts = 0; is_hosts < 2; ++is_hosts) {
    comm = is_hosts ? inter : WORLD;
    peer = rank > 1 ? MPI_PROC_NULL : is_hosts ? 0 : 1 - rank;
    twice(calls);
  }
  MPI_Type_free(&type);
  MPI_Comm_free(&inter);
}

static void finish(const struct Pair* pair, MPI_Request* send, MPI_Request* receive) {
  static int turn;
  MPI_Status status = {0};  // MPICH 4.0's MPI_Waitsome takes a persistent receive from no process for inactive.
  if (*send != MPI_REQUEST_NULL) complete(turn++ % WAYS, send, MPI_STATUS_IGNORE);
  complete(turn++ % WAYS, receive, &status);
  CHECK_EQ(bytes_in(&status), peer == MPI_PROC_NULL ? 0 : COUNT * sizeof(double));
  look_at_in(pair);
  change_out(pair);
}

#define SEND_IN_EVERY_FORM(blocking, nonblocking, persistent, starts) \
  CALL(MPI_Irecv, IN, &receive);                                      \
  MPI_Barrier(WORLD);                                                 \
  CALL(blocking, OUT);                                                \
  finish(pair, &send, &receive);                                      \
  CALL(MPI_Irecv, IN, &receive);                                      \
  MPI_Barrier(WORLD);                                                 \
  CALL(nonblocking, OUT, &send);                                      \
  finish(pair, &send, &receive);                                      \
  CALL(persistent, OUT, &send);                                       \
  restart(pair, &send, starts)

static void restart(const struct Pair* pair, MPI_Request* send, int starts) {
  MPI_Request receive;
  CALL(MPI_Recv_init, IN, &receive);
  for (int round = 0; round < starts; ++round) {
    MPI_Start(&receive);
    MPI_Barrier(WORLD);
    MPI_Startall(1, send);
    finish(pair, send, &receive);
  }
  MPI_Request_free(send);
  MPI_Request_free(&receive);
}

static void send_in_every_mode(const struct Pair* pair) {
  MPI_Request send = MPI_REQUEST_NULL;
  MPI_Request receive;
  SEND_IN_EVERY_FORM(MPI_Send, MPI_Isend, MPI_Send_init, 3);
  SEND_IN_EVERY_FORM(MPI_Ssend, MPI_Issend, MPI_Ssend_init, 3);
  SEND_IN_EVERY_FORM(MPI_Rsend, MPI_Irsend, MPI_Rsend_init, 3);
  // Open MPI 4.1.4 sends wrong bytes when a buffered send is started again after its message has left.
  SEND_IN_EVERY_FORM(MPI_Bsend, MPI_Ibsend, MPI_Bsend_init, comm == WORLD ? 3 : 1);
}

CASE(every_mode_of_sending) {
  void* room = blank(MIB);
  int bytes = MIB;
  MPI_Buffer_attach(room, bytes);
  between_ranks_0_and_1(send_in_every_mode);
  MPI_Buffer_detach(&room, &bytes);
}

// Nothing receives until all have started, and then Open MPI gives the request a new handle at each start.
static void restart_a_buffered_send(const struct Pair* pair) {
  enum { STARTS = 4 };
  MPI_Request send;
  MPI_Bsend_init(OUT, &send);
  for (int start = 0; start < STARTS; ++start) {
    MPI_Start(&send);
    MPI_Wait(&send, MPI_STATUS_IGNORE);
    change_out(pair);
  }
  MPI_Request_free(&send);
  MPI_Barrier(WORLD);
  for (int start = 0; start < STARTS; ++start) {
    MPI_Recv(IN, MPI_STATUS_IGNORE);
    look_at_in(pair);
  }
}

CASE(a_buffered_send_restarted_before_it_has_left) {
  void* room = blank(MIB);
  int bytes = MIB;
  MPI_Buffer_attach(room, bytes);
  between_ranks_0_and_1(restart_a_buffered_send);
  MPI_Buffer_detach(&room, &bytes);
}

static void receive_in_every_way(const struct Pair* pair) {
  MPI_Request send;
  MPI_Request receive;
  MPI_Message message;
  for (int way = 0; way < 3; ++way) {
    MPI_Isend(OUT, &send);
    if (way == 0) CALL(MPI_Recv, IN, MPI_STATUS_IGNORE);
    if (way != 0) MPI_Mprobe(peer, 0, comm, &message, MPI_STATUS_IGNORE);
    if (way == 1) CALL(MPI_Mrecv, pair->in, ROOM, type, &message, MPI_STATUS_IGNORE);
    if (way == 2) CALL(MPI_Imrecv, pair->in, ROOM, type, &message, &receive);
    for (int done = way != 2; !done;) MPI_Request_get_status(receive, &done, MPI_STATUS_IGNORE);
    look_at_in(pair);
    if (way == 2) MPI_Request_free(&receive);
    MPI_Wait(&send, MPI_STATUS_IGNORE);
    change_out(pair);
  }
  CALL(MPI_Sendrecv, pair->out, COUNT, type, peer, 0, IN, MPI_STATUS_IGNORE);
  look_at_in(pair);
  CALL(MPI_Sendrecv_replace, pair->in, COUNT, type, peer, 0, peer, 0, comm, MPI_STATUS_IGNORE);
}

CASE(every_way_of_receiving) { between_ranks_0_and_1(receive_in_every_way); }

static void free_and_cancel(const struct Pair* pair) {
  MPI_Request request;
  MPI_Irecv(pair->in, COUNT, type, peer, 5, comm, &request);
  if (peer != MPI_PROC_NULL) MPI_Cancel(&request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  for (int count = 1; count <= COUNT; count *= 70) {
    MPI_Datatype fleeting = spaced_double();
    MPI_Isend(pair->out, count, fleeting, peer, 0, comm, &request);
    MPI_Request_free(&request);
    MPI_Type_free(&fleeting);
    MPI_Recv(IN, MPI_STATUS_IGNORE);
    look_at_in(pair);
  }
  MPI_Barrier(WORLD);
}

CASE(freed_and_cancelled_requests) { between_ranks_0_and_1(free_and_cancel); }

static void use_absolute_addresses(const struct Pair* pair) {
  MPI_Aint places[2];
  MPI_Datatype both;
  MPI_Get_address(pair->out + 100, &places[0]);
  MPI_Get_address(pair->in + 3, &places[1]);
  MPI_Type_create_hindexed_block(2, COUNT, places, MPI_DOUBLE, &both);
  MPI_Type_commit(&both);
  MPI_Sendrecv_replace(MPI_BOTTOM, 1, both, peer, 0, peer, 0, comm, MPI_STATUS_IGNORE);
  MPI_Type_free(&both);
}

CASE(a_datatype_of_absolute_addresses) { between_ranks_0_and_1(use_absolute_addresses); }

CASE(a_receive_that_the_host_is_filling_cannot_be_freed) {
  MPI_Comm inter = even_to_odd();
  MPI_Request request;
  MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
  MPI_Irecv(place_in(DEVICE, blank(8), 8), 8, MPI_BYTE, 0, 0, inter, &request);
  CHECK_CLASS(MPI_Request_free(&request), MPI_ERR_REQUEST);
  MPI_Cancel(&request);
  CHECK_CLASS(MPI_Wait(&request, MPI_STATUS_IGNORE), MPI_SUCCESS);
  MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_ARE_FATAL);
  MPI_Comm_free(&inter);
  release_placed();
}

CASE(freeing_a_persistent_receive_from_no_process_leaves_the_buffer_alone) {
  MPI_Comm inter = even_to_odd();
  for (enum Way way = 0; way < WAYS; ++way) {
    note("way %d", way);
    MPI_Request request;
    int value = 1;
    void* on_device = place_in(DEVICE, &value, sizeof value);
    MPI_Recv_init(on_device, 1, MPI_INT, MPI_PROC_NULL, 0, inter, &request);
    MPI_Start(&request);
    complete(way, &request, MPI_STATUS_IGNORE);
    renew(on_device, &(int){2}, sizeof value);
    MPI_Request_free(&request);
    fetch(&value, on_device, sizeof value);
    CHECK_EQ(value, 2);
  }
  MPI_Comm_free(&inter);
  release_placed();
}

CASE(a_truncation_in_the_host_is_raised_only_by_the_wait) {
  MPI_Comm inter = even_to_odd();
  MPI_Comm_set_errhandler(inter, MPI_ERRORS_RETURN);
  if (rank == 0) MPI_Send(blank(16), 16, MPI_BYTE, 0, 0, inter);
  if (rank == 1) {
    MPI_Request request;
    MPI_Probe(0, 0, inter, MPI_STATUS_IGNORE);
    MPI_Irecv(place_in(DEVICE, blank(8), 8), 8, MPI_BYTE, 0, 0, inter, &request);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);  // Where MPICH 4.0 raises it.
    CHECK_CLASS(MPI_Wait(&request, MPI_STATUS_IGNORE), MPI_ERR_TRUNCATE);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_ARE_FATAL);
  }
  MPI_Comm_free(&inter);
  release_placed();
}

NAMED_CASE(send_8_mib_from_the_first_rank_to_the_last) {
  enum { SIZE = 8 * MIB };
  unsigned char* bytes = rank == 0 ? patterned(SIZE, 1) : blank(SIZE);
  void* placed = place_in(DEVICE, bytes, SIZE);
  if (rank == 0) MPI_Send(placed, SIZE, MPI_BYTE, ranks - 1, 0, WORLD);
  if (rank != ranks - 1) return;
  MPI_Recv(placed, SIZE, MPI_BYTE, 0, 0, WORLD, MPI_STATUS_IGNORE);
  fetch(bytes, placed, SIZE);
  CHECK(has_pattern(bytes, SIZE, 1));
}
