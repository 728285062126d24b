// While a rank waits in either library, the other one moves too. Two ranks.
#include "harness.h"

enum { BYTES = 400000 };

static MPI_Request pending[2];
static unsigned char* arrived;

// Rank 0 starts two transfers and returns; rank 1 returns only once they are over. They are strided, so that
// neither can finish without rank 0's help.
static void begin_on(MPI_Comm comm, int peer) {
  MPI_Datatype type = every_other_byte(BYTES);
  const unsigned char* out = patterned(2 * BYTES, 1);
  arrived = blank(2 * BYTES);
  pending[0] = pending[1] = MPI_REQUEST_NULL;
  if (rank == 0) {
    MPI_Irecv(arrived, 1, type, peer, 1, comm, &pending[0]);
    MPI_Issend(out, 1, type, peer, 2, comm, &pending[1]);
  } else {
    sleep_ms(5);
    MPI_Ssend(out, 1, type, peer, 1, comm);
    MPI_Recv(arrived, 1, type, peer, 2, comm, MPI_STATUS_IGNORE);
  }
  MPI_Type_free(&type);
}

static void end(void) {
  MPI_Waitall(2, pending, MPI_STATUSES_IGNORE);
  for (int i = 0; i < 2 * BYTES; ++i) CHECK_EQ(arrived[i], i % 2 ? BLANK : pattern_at(i, 1));
}

// Rank 0 blocks in `call` until rank 1 makes it too, which needs Fairlead to move on rank 0.
#define WHILE_BLOCKED_IN(call) \
  do {                         \
    note("%s", #call);         \
    begin_on(WORLD, next);     \
    call;                      \
    end();                     \
  } while (0)

CASE(fairlead_moves_while_communicators_are_made) {
  MPI_Comm made[10], alone;
  MPI_Group group;
  MPI_Request request;
  const int one = 1;
  MPI_Comm_group(WORLD, &group);
  MPI_Comm_dup(MPI_COMM_SELF, &alone);
  WHILE_BLOCKED_IN(MPI_Comm_split(WORLD, 0, 0, &made[0]));
  WHILE_BLOCKED_IN(MPI_Comm_dup(WORLD, &made[1]));
  WHILE_BLOCKED_IN(MPI_Comm_create(WORLD, group, &made[2]));
  WHILE_BLOCKED_IN(MPI_Comm_create_group(WORLD, group, 0, &made[3]));
  WHILE_BLOCKED_IN(MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &made[4]));
  WHILE_BLOCKED_IN(MPI_Cart_create(WORLD, 1, &ranks, &one, 0, &made[5]));
  WHILE_BLOCKED_IN(MPI_Dist_graph_create(WORLD, 1, &rank, &one, &next, &one, MPI_INFO_NULL, 0, &made[6]));
  WHILE_BLOCKED_IN(MPI_Intercomm_create(alone, 0, WORLD, next, 9, &made[7]));
  WHILE_BLOCKED_IN(MPI_Intercomm_merge(made[7], rank, &made[8]));
  MPI_Comm_idup(WORLD, &made[9], &request);
  WHILE_BLOCKED_IN(MPI_Wait(&request, MPI_STATUS_IGNORE));
  for (int i = 0; i < LENGTH(made); ++i) WHILE_BLOCKED_IN(MPI_Comm_free(&made[i]));
  MPI_Comm_free(&alone);
  MPI_Group_free(&group);
}

static void block_in_collectives(MPI_Comm comm, int root) {
  double out[2] = {1, 1}, in[2];
  WHILE_BLOCKED_IN(MPI_Barrier(comm));
  WHILE_BLOCKED_IN(MPI_Bcast(out, 2, MPI_DOUBLE, root, comm));
  WHILE_BLOCKED_IN(MPI_Allreduce(out, in, 2, MPI_DOUBLE, MPI_SUM, comm));
  WHILE_BLOCKED_IN(MPI_Allgather(out, 1, MPI_DOUBLE, in, 1, MPI_DOUBLE, comm));
  WHILE_BLOCKED_IN(MPI_Alltoall(out, 1, MPI_DOUBLE, in, 1, MPI_DOUBLE, comm));
}

CASE(fairlead_moves_during_collectives) { block_in_collectives(WORLD, 1); }

enum { RECV = WAYS, PROBE, IPROBE, MPROBE, IMPROBE, SENDRECV, REPLACE, SSEND, SEND, BARRIER, WAITS };

// Rank 0 waits for rank 1 in one of the ways above.
static void wait_for_peer(int how, MPI_Comm comm, int peer) {
  MPI_Request request;
  MPI_Message message;
  MPI_Status* const none = MPI_STATUS_IGNORE;
  int found = 0;
  if (how == BARRIER) {
    MPI_Barrier(comm);
  } else if (how == SSEND || how == SEND) {
    if (rank == 0) (how == SEND ? MPI_Send : MPI_Ssend)(patterned(LARGE, 2), LARGE, MPI_BYTE, peer, 0, comm);
    if (rank == 1) expect_pattern(LARGE, 2, peer, 0, comm);
  } else if (rank == 1) {
    MPI_Send(NULL, 0, MPI_BYTE, peer, 0, comm);
  } else if (how < WAYS) {
    MPI_Irecv(NULL, 0, MPI_BYTE, peer, 0, comm, &request);
    complete(how, &request, none);
  } else if (how == MPROBE || how == IMPROBE) {
    if (how == MPROBE) MPI_Mprobe(peer, 0, comm, &message, none);
    while (how == IMPROBE && !found) MPI_Improbe(peer, 0, comm, &found, &message, none);
    MPI_Mrecv(NULL, 0, MPI_BYTE, &message, none);
  } else if (how == SENDRECV) {
    MPI_Sendrecv(NULL, 0, MPI_BYTE, MPI_PROC_NULL, 0, NULL, 0, MPI_BYTE, peer, 0, comm, none);
  } else if (how == REPLACE) {
    MPI_Sendrecv_replace(NULL, 0, MPI_BYTE, MPI_PROC_NULL, 0, peer, 0, comm, none);
  } else {
    if (how == PROBE) MPI_Probe(peer, 0, comm, none);
    while (how == IPROBE && !found) MPI_Iprobe(peer, 0, comm, &found, none);
    MPI_Recv(NULL, 0, MPI_BYTE, peer, 0, comm, none);
  }
}

CASE(fairlead_moves_during_every_wait_on_an_intercommunicator) {
  MPI_Comm inter = even_to_odd();
  for (int how = 0; how < WAITS; ++how) WHILE_BLOCKED_IN(wait_for_peer(how, inter, 0));
  block_in_collectives(inter, rank == 1 ? MPI_ROOT : 0);
  MPI_Comm_free(&inter);
}

CASE(the_host_moves_during_every_wait_in_fairlead) {
  MPI_Comm inter = even_to_odd();
  for (int how = 0; how < WAITS; ++how) {
    begin_on(inter, 0);
    wait_for_peer(how, WORLD, next);
    end();
  }
  MPI_Comm_free(&inter);
}

static void deliver_buffered(MPI_Comm inter) {
  void* buffer;
  int bytes;
  if (rank == 0) MPI_Buffer_detach(&buffer, &bytes);
  if (rank == 1) expect_pattern(LARGE, 2, 0, 0, inter);
}

CASE(fairlead_moves_while_a_detach_waits_for_the_host) {
  MPI_Comm inter = even_to_odd();
  if (rank == 0) {
    MPI_Buffer_attach(blank(2 * LARGE), 2 * LARGE);
    MPI_Bsend(patterned(LARGE, 2), LARGE, MPI_BYTE, 0, 0, inter);
  }
  WHILE_BLOCKED_IN(deliver_buffered(inter));
  MPI_Comm_free(&inter);
}

CASE(fairlead_moves_during_fences) {
  WINDOW_MEMORY int cell = -1;
  MPI_Win window;
  WHILE_BLOCKED_IN(MPI_Win_create(&cell, sizeof cell, 1, MPI_INFO_NULL, WORLD, &window));
  WHILE_BLOCKED_IN(MPI_Win_fence(0, window));
  MPI_Put(&rank, 1, MPI_INT, next, 0, 1, MPI_INT, window);
  WHILE_BLOCKED_IN(MPI_Win_fence(0, window));
  CHECK_EQ(cell, previous);
  WHILE_BLOCKED_IN(MPI_Win_free(&window));
}

// Rank 1 holds the lock until its transfers are over.
static void contend_for_lock(MPI_Win window, bool all) {
  if (rank == 1) {
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, window);
    MPI_Win_flush(1, window);
  }
  MPI_Barrier(WORLD);
  begin_on(WORLD, next);
  if (rank == 0 && all) MPI_Win_lock_all(0, window);
  if (rank == 0 && !all) MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, window);
  if (rank == 0) MPI_Put(&ranks, 1, MPI_INT, 1, 0, 1, MPI_INT, window);
  if (rank == 0 && all) MPI_Win_unlock_all(window);
  if (rank == 1 || !all) MPI_Win_unlock(1, window);
  end();
  MPI_Barrier(WORLD);
}

CASE(fairlead_moves_while_a_lock_is_awaited) {
  WINDOW_MEMORY int cell = -1;
  MPI_Win window;
  MPI_Win_create(&cell, sizeof cell, 1, MPI_INFO_NULL, WORLD, &window);
  contend_for_lock(window, false);
  contend_for_lock(window, true);
  MPI_Win_free(&window);
  CHECK_EQ(cell, rank == 1 ? ranks : -1);
}

static void pair_epoch(MPI_Win window, MPI_Group peer, bool is_target, bool polls) {
  if (is_target) {
    MPI_Win_post(peer, 0, window);
    if (!polls) MPI_Win_wait(window);
    for (int done = !polls; !done;) MPI_Win_test(window, &done);
  } else {
    MPI_Win_start(peer, 0, window);
    MPI_Put(&rank, 1, MPI_INT, next, 0, 1, MPI_INT, window);
    MPI_Win_complete(window);
  }
}

CASE(fairlead_moves_during_post_start_complete_wait) {
  WINDOW_MEMORY int cell = -1;
  MPI_Win window;
  MPI_Group all, peer;
  MPI_Comm_group(WORLD, &all);
  MPI_Group_incl(all, 1, &next, &peer);
  MPI_Win_create(&cell, sizeof cell, 1, MPI_INFO_NULL, WORLD, &window);
  WHILE_BLOCKED_IN(pair_epoch(window, peer, rank == 0, false));
  WHILE_BLOCKED_IN(pair_epoch(window, peer, rank == 0, true));
  WHILE_BLOCKED_IN(pair_epoch(window, peer, rank == 1, false));
  MPI_Win_free(&window);
  CHECK_EQ(cell, previous);
  MPI_Group_free(&peer);
  MPI_Group_free(&all);
}

CASE(the_host_serves_a_window_whose_owner_waits_in_fairlead) {
  WINDOW_MEMORY int cell = 40;
  int old = 0;
  MPI_Win window;
  MPI_Win_create(&cell, sizeof cell, 1, MPI_INFO_NULL, WORLD, &window);
  if (rank == 1) {
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
    MPI_Fetch_and_op(&ranks, &old, MPI_INT, 0, 0, MPI_SUM, window);
    MPI_Win_unlock(0, window);
    CHECK_EQ(old, 40);
  }
  wait_for_peer(RECV, WORLD, next);
  MPI_Win_free(&window);
  CHECK_EQ(cell, rank == 0 ? 40 + ranks : 40);
}

CASE(fairlead_moves_during_collective_file_calls) {
  MPI_File file;
  int in = -1;
  const int mode = MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE;
  MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
  WHILE_BLOCKED_IN(MPI_File_open(WORLD, "progress.data", mode, MPI_INFO_NULL, &file));
  WHILE_BLOCKED_IN(MPI_File_set_size(file, 100));
  WHILE_BLOCKED_IN(MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "native", MPI_INFO_NULL));
  WHILE_BLOCKED_IN(MPI_File_write_ordered(file, &rank, 1, MPI_INT, MPI_STATUS_IGNORE));
  WHILE_BLOCKED_IN(MPI_File_sync(file));
  WHILE_BLOCKED_IN(MPI_File_read_at_all(file, rank, &in, 1, MPI_INT, MPI_STATUS_IGNORE));
  WHILE_BLOCKED_IN(MPI_File_close(&file));
  CHECK_EQ(in, rank);
}
