// What MPI 4 added, beside the older calls that it must match with. A host gets the cases that it has functions for.
#include "harness.h"

CASE(the_older_calls_go_round) { ring_of_all_sizes(WORLD); }

#if HAS_MPI_4

CASE(isendrecv_meets_plain_sends_and_receives) {
  FOR_EACH_SIZE(bytes) {
    if (rank == 0) {
      unsigned char* in = blank(bytes + 8);
      MPI_Request request;
      MPI_Isendrecv(patterned(bytes, 1), bytes, MPI_BYTE, 1, 5, in, bytes + 8, MPI_BYTE, 1, 6, WORLD, &request);
      MPI_Wait(&request, MPI_STATUS_IGNORE);
      CHECK(has_pattern(in, bytes, 2) && is_blank(in + bytes, 8));
    } else if (rank == 1) {
      send_pattern(bytes, 2, 0, 6, WORLD);
      expect_pattern(bytes, 1, 0, 5, WORLD);
    }
  }
}

// MPICH 4.0 leaves the status empty.
FAIRLEAD_CASE(isendrecv_replace_sends_the_old_bytes_and_describes_the_new) {
  for (enum Way way = WAIT; way < WAYS; ++way) {
    unsigned char* data = patterned(LARGE, rank);
    MPI_Request request;
    MPI_Status status;
    MPI_Isendrecv_replace(data, LARGE, MPI_BYTE, next, 7, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &request);
    CHECK_EQ(complete(way, &request, &status), MPI_SUCCESS);
    CHECK_STATUS(status, previous, 7, LARGE);
    CHECK(has_pattern(data, LARGE, previous));
  }
}

FAIRLEAD_CASE(isendrecv_may_be_truncated_or_freed) {
  unsigned char* in = blank(100);
  MPI_Request request;
  MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
  MPI_Isendrecv(patterned(100, 1), 100, MPI_BYTE, next, 0, in, 10, MPI_BYTE, previous, 0, WORLD, &request);
  CHECK_CLASS(MPI_Wait(&request, MPI_STATUS_IGNORE), MPI_ERR_TRUNCATE);
  CHECK(is_blank(in + 10, 90));
  MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_ARE_FATAL);
  MPI_Isendrecv(patterned(LARGE, 3), LARGE, MPI_BYTE, next, 1, NULL, 0, MPI_BYTE, MPI_PROC_NULL, 0, WORLD, &request);
  MPI_Request_free(&request);
  expect_pattern(LARGE, 3, previous, 1, WORLD);
}

CASE(a_duplicate_with_info_has_its_own_messages) {
  MPI_Comm copy;
  MPI_Request request;
  MPI_Comm_idup_with_info(WORLD, MPI_INFO_NULL, &copy, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  ring_of_all_sizes(copy);
  MPI_Comm_free(&copy);
}

/// Rank 1 lets rank 0 out of the host only once it has a long message that rank 0 started before.
static MPI_Request hold_up_rank_1(void) {
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Datatype spread = every_other_byte(LARGE);
  if (rank == 0) MPI_Isend(blank(2 * LARGE), 1, spread, 1, 9, WORLD, &request);
  if (rank == 1) MPI_Recv(blank(LARGE), LARGE, MPI_BYTE, 0, 9, WORLD, MPI_STATUS_IGNORE);
  MPI_Type_free(&spread);
  return request;
}

CASE(a_persistent_collective_runs_beside_messages) {
  int mine = 0;
  int sum = 0;
  MPI_Request requests[2];
  MPI_Allreduce_init(&mine, &sum, 1, MPI_INT, MPI_SUM, WORLD, MPI_INFO_NULL, &requests[0]);
  for (mine = 1; mine <= 3; ++mine) {
    requests[1] = hold_up_rank_1();
    MPI_Startall(1, requests);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    CHECK_EQ(sum, mine * ranks);
  }
  MPI_Request_free(&requests[0]);
}

CASE(messages_move_while_a_partition_is_polled) {
  if (rank > 1) return;
  int values[2] = {rank, rank};
  MPI_Request parts;
  if (rank == 0) MPI_Precv_init(values, 2, 1, MPI_INT, 1, 0, WORLD, MPI_INFO_NULL, &parts);
  if (rank == 1) MPI_Psend_init(values, 2, 1, MPI_INT, 0, 0, WORLD, MPI_INFO_NULL, &parts);
  MPI_Start(&parts);
  MPI_Request request = hold_up_rank_1();
  if (rank == 1) MPI_Pready_range(0, 1, parts);
  for (int arrived = rank; !arrived;) MPI_Parrived(parts, 1, &arrived);
  MPI_Wait(&parts, MPI_STATUS_IGNORE);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  CHECK(values[0] == 1 && values[1] == 1);
  MPI_Request_free(&parts);
}

NAMED_CASE(an_intercommunicator_joins_a_groups_communicator_to_a_split_one) {
  MPI_Comm local, inter, both;
  MPI_Group group;
  MPI_Comm_split(WORLD, rank, 0, &local);
  MPI_Comm_group(local, &group);
  if (rank == 0) MPI_Comm_free(&local);
  if (rank == 0) MPI_Comm_create_from_group(group, "test", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &local);
  MPI_Intercomm_create(local, 0, WORLD, next, 0, &inter);
  MPI_Intercomm_merge(inter, rank, &both);
  ring_of_all_sizes(both);
  MPI_Group_free(&group);
  MPI_Comm_free(&both);
  MPI_Comm_free(&inter);
  MPI_Comm_free(&local);
}

NAMED_CASE(errors_abort) {
  MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_ABORT);
  MPI_Send(&rank, 1, MPI_INT, ranks, 0, WORLD);
}

static MPI_Session session = MPI_SESSION_NULL;
static MPI_Comm sessions_child;

static void start_a_session(void) {
  MPI_Group group;
  MPI_Comm comm;
  MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
  MPI_Group_from_session_pset(session, "mpi://WORLD", &group);
  MPI_Request request = hold_up_rank_1();
#ifdef OPEN_MPI
  MPI_Wait(&request, MPI_STATUS_IGNORE);  // Not even its own messages move during the next call.
#endif
  MPI_Comm_create_from_group(group, "test", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  ring_of_all_sizes(comm);
  MPI_Comm_split(comm, 0, rank, &sessions_child);
  send_pattern(8, 4, next, 0, sessions_child);
  MPI_Comm_free(&comm);
  MPI_Group_free(&group);
}

static void end_the_session(void) {
  expect_pattern(8, 4, previous, 0, sessions_child);
  MPI_Comm_free(&sessions_child);
  MPI_Session_finalize(&session);
}

NAMED_CASE(a_session_ends_before_the_world) { start_a_session(), end_the_session(); }
NAMED_CASE(a_session_outlives_the_world) { start_a_session(); }

void after_finalize(void) {
  if (session != MPI_SESSION_NULL) end_the_session();
}

#endif
#if MPI_VERSION >= 4

static int polls;
static int poll_once_more(void* request, MPI_Status* status) {
  (void)status;
  if (++polls != 10) return MPI_SUCCESS;
  MPI_Send(NULL, 0, MPI_BYTE, next, 3, WORLD);
  return MPI_Grequest_complete(*(MPI_Request*)request);
}
static int wait_for_none(int count, void** states, double seconds, MPI_Status* status) {
  return (void)count, (void)states, (void)seconds, (void)status, MPI_SUCCESS;
}
static int describe_nothing(void* state, MPI_Status* status) { return (void)state, (void)status, MPI_SUCCESS; }
static int free_nothing(void* state) { return (void)state, MPI_SUCCESS; }
static int cancel_nothing(void* state, int done) { return (void)state, (void)done, MPI_SUCCESS; }

// As MPICH's nonblocking I/O does.
FAIRLEAD_CASE(a_request_that_moves_only_when_polled_is_polled_beside_a_receive) {
  for (enum Way way = WAITALL; way <= TESTALL; ++way) {
    MPI_Request requests[2], polled;
    MPIX_Grequest_start(describe_nothing, free_nothing, cancel_nothing, poll_once_more, wait_for_none, &polled,
                        &requests[0]);
    polled = requests[0];
    polls = 0;
    MPI_Irecv(NULL, 0, MPI_BYTE, previous, 3, WORLD, &requests[1]);
    if (way == WAITALL) MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    for (int done = 0; !done;) MPI_Testall(2, requests, &done, MPI_STATUSES_IGNORE);
    CHECK(requests[0] == MPI_REQUEST_NULL && requests[1] == MPI_REQUEST_NULL);
    MPI_Barrier(WORLD);
  }
}

CASE(large_count_messages_meet_the_usual_ones) {
  MPI_Comm comms[] = {WORLD, even_to_odd()};
  for (int i = 0; i < 2 && rank < 2; ++i) {
    const int peer = i == 0 ? 1 - rank : 0;
    unsigned char* in = blank(LARGE);
    MPI_Request request;
    MPI_Isend_c(patterned(LARGE, 1), LARGE, MPI_BYTE, peer, 1, comms[i], &request);
    expect_pattern(LARGE, 1, peer, 1, comms[i]);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Recv_init_c(in, LARGE, MPI_BYTE, peer, 2, comms[i], &request);
    MPI_Start(&request);
    send_pattern(LARGE, 2, peer, 2, comms[i]);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Request_free(&request);
    CHECK(has_pattern(in, LARGE, 2));
  }
  MPI_Comm_free(&comms[1]);
}

CASE(large_count_collectives_meet_the_usual_ones) {
  enum { MOST = 8 };
  int out[MOST], in[MOST], ones[MOST], places[MOST], total;
  MPI_Count wide_ones[MOST];
  MPI_Aint wide_places[MOST];
  for (int i = 0; i < ranks; ++i) {
    out[i] = 10 * rank + i;
    wide_ones[i] = ones[i] = 1;
    wide_places[i] = places[i] = ranks - 1 - i;
  }
  if (rank == 0) MPI_Alltoallv_c(out, wide_ones, wide_places, MPI_INT, in, wide_ones, wide_places, MPI_INT, WORLD);
  if (rank != 0) MPI_Alltoallv(out, ones, places, MPI_INT, in, ones, places, MPI_INT, WORLD);
  for (int i = 0; i < ranks; ++i) CHECK_EQ(in[places[i]], 10 * i + places[rank]);
  MPI_Request request;
  if (rank == 0) MPI_Ireduce_scatter_c(out, &total, wide_ones, MPI_INT, MPI_SUM, WORLD, &request);
  if (rank != 0) MPI_Ireduce_scatter(out, &total, ones, MPI_INT, MPI_SUM, WORLD, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  CHECK_EQ(total, ranks * (5 * (ranks - 1) + rank));
}

CASE(large_count_datatypes_send_what_the_host_packs) {
  const MPI_Count lengths[] = {2, 3}, places[] = {40, 8}, sizes[] = {6, 7}, starts[] = {1, 2};
  const int spread[] = {MPI_DISTRIBUTE_BLOCK, MPI_DISTRIBUTE_CYCLIC}, steps[] = {MPI_DISTRIBUTE_DFLT_DARG, 2};
  MPI_Datatype types[11];
  MPI_Type_contiguous_c(5, MPI_INT, &types[0]);
  MPI_Type_vector_c(3, 2, 5, MPI_INT, &types[1]);
  MPI_Type_create_hvector_c(3, 2, 24, MPI_INT, &types[2]);
  MPI_Type_indexed_c(2, lengths, places, MPI_INT, &types[3]);
  MPI_Type_create_hindexed_c(2, lengths, places, MPI_INT, &types[4]);
  MPI_Type_create_indexed_block_c(2, 3, places, MPI_INT, &types[5]);
  MPI_Type_create_hindexed_block_c(2, 3, places, MPI_INT, &types[6]);
  MPI_Type_create_struct_c(2, lengths, places, (MPI_Datatype[]){types[1], MPI_SHORT}, &types[7]);
  MPI_Type_create_subarray_c(2, sizes, lengths, starts, MPI_ORDER_FORTRAN, MPI_INT, &types[8]);
  MPI_Type_create_darray_c(4, 3, 2, sizes, spread, steps, (int[]){2, 2}, MPI_ORDER_C, MPI_INT, &types[9]);
  MPI_Type_create_resized_c(types[1], 0, 100, &types[10]);
  for (int i = 0; i < LENGTH(types); ++i) {
    note("type %d", i);
    unsigned char *out = patterned(KIB, i), *packed = blank(KIB), *in = blank(KIB);
    MPI_Count bytes = 0;
    MPI_Type_commit(&types[i]);
    MPI_Pack_c(out, 2, types[i], packed, KIB, &bytes, WORLD);
    MPI_Sendrecv_c(out, 2, types[i], next, 0, in, bytes, MPI_BYTE, previous, 0, WORLD, MPI_STATUS_IGNORE);
    for (int at = 0; at < KIB; ++at) CHECK_EQ(in[at], packed[at]);
    MPI_Type_free(&types[i]);
  }
}

NAMED_CASE(a_count_beyond_an_int) {
  const MPI_Count count = (1LL << 31) + 5;
  MPI_Count received = 0;
  MPI_Status status;
  unsigned char* data = blank(count);
  if (rank == 0) data[count - 1] = 1;
  if (rank == 0) MPI_Send_c(data, count, MPI_BYTE, 1, 0, WORLD);
  if (rank != 1) return;
  MPI_Recv_c(data, count, MPI_BYTE, 0, 0, WORLD, &status);
  MPI_Get_count_c(&status, MPI_BYTE, &received);
  CHECK(received == count && data[count - 1] == 1);
}

#endif
#if MPI_VERSION > 4 || (MPI_VERSION == 4 && MPI_SUBVERSION > 0)

CASE(statuses_of_several_requests_leave_them_active) {
  MPI_Request requests[3] = {MPI_REQUEST_NULL};
  MPI_Status statuses[3];
  int flag, index, count, indices[3];
  MPI_Recv_init(blank(8), 8, MPI_BYTE, previous, 1, WORLD, &requests[1]);
  MPI_Request_get_status_some(2, requests, &count, indices, statuses);
  CHECK_EQ(count, MPI_UNDEFINED);
  MPI_Irecv(blank(8), 8, MPI_BYTE, previous, 2, WORLD, &requests[2]);
  MPI_Request_get_status_all(3, requests, &flag, statuses);
  CHECK(!flag);
  MPI_Barrier(WORLD);
  send_pattern(5, 0, next, 2, WORLD);
  while (!flag) MPI_Request_get_status_any(3, requests, &index, &flag, statuses);
  CHECK_EQ(index, 2);
  MPI_Request_get_status_some(3, requests, &count, indices, statuses);
  CHECK(count == 1 && indices[0] == 2);
  MPI_Wait(&requests[2], statuses);
  CHECK_STATUS(statuses[0], previous, 2, 5);
  MPI_Request_free(&requests[1]);
}

CASE(the_status_of_a_persistent_receive_between_groups_is_given_whole) {
  MPI_Comm inter = even_to_odd();
  MPI_Request request;
  MPI_Status status;
  int flag = 0, index;
  MPI_Recv_init(blank(8), 8, MPI_BYTE, 0, 5, inter, &request);
  if (rank < 2) {
    MPI_Start(&request);
    send_pattern(3, 0, 0, 5, inter);
    while (!flag) MPI_Request_get_status_any(1, &request, &index, &flag, &status);
    CHECK_STATUS(status, 0, 5, 3);
    MPI_Wait(&request, MPI_STATUS_IGNORE);

    MPI_Request both[2] = {request};
    MPI_Status statuses[2];
    MPI_Start(&both[0]);
    MPI_Irecv(blank(8), 8, MPI_BYTE, rank, 6, WORLD, &both[1]);
    send_pattern(3, 0, 0, 5, inter);
    for (const double end = MPI_Wtime() + 0.1; MPI_Wtime() < end;) {
      MPI_Request_get_status_all(2, both, &flag, statuses);
      CHECK(!flag);
    }
    send_pattern(4, 0, rank, 6, WORLD);
    while (!flag) MPI_Request_get_status_all(2, both, &flag, statuses);
    CHECK_STATUS(statuses[0], 0, 5, 3);
    CHECK_STATUS(statuses[1], rank, 6, 4);
    MPI_Waitall(2, both, statuses);
  }
  MPI_Request_free(&request);
  MPI_Comm_free(&inter);
}

CASE(a_communicators_buffer_is_flushed_apart_from_the_processs) {
  MPI_Comm own;
  MPI_Request flushes[2];
  void* buffer;
  int size;
  MPI_Comm_dup(WORLD, &own);
  MPI_Comm_attach_buffer(own, blank(2 * LARGE), 2 * LARGE);
  MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0);
  MPI_Bsend(patterned(LARGE, 1), LARGE, MPI_BYTE, next, 0, WORLD);
  MPI_Bsend(patterned(LARGE, 2), LARGE, MPI_BYTE, next, 0, own);
  MPI_Comm_iflush_buffer(own, &flushes[0]);
  MPI_Buffer_iflush(&flushes[1]);
  expect_pattern(LARGE, 2, previous, 0, own);
  MPI_Wait(&flushes[0], MPI_STATUS_IGNORE);
  MPI_Comm_flush_buffer(own);
  MPI_Comm_detach_buffer(own, &buffer, &size);
  CHECK_EQ(size, 2 * LARGE);
  expect_pattern(LARGE, 1, previous, 0, WORLD);
  MPI_Wait(&flushes[1], MPI_STATUS_IGNORE);
  MPI_Buffer_flush();
  MPI_Buffer_detach(&buffer, &size);
  MPI_Comm_free(&own);
}

FAIRLEAD_CASE(a_flush_ignores_sends_from_a_later_buffer) {
  MPI_Request flush;
  void* buffer;
  int size;
  MPI_Comm_attach_buffer(WORLD, blank(2 * LARGE), 2 * LARGE);
  MPI_Bsend(patterned(8, 1), 8, MPI_BYTE, next, 0, WORLD);
  MPI_Comm_iflush_buffer(WORLD, &flush);
  expect_pattern(8, 1, previous, 0, WORLD);
  MPI_Comm_detach_buffer(WORLD, &buffer, &size);
  MPI_Comm_attach_buffer(WORLD, buffer, size);
  MPI_Bsend(patterned(LARGE, 2), LARGE, MPI_BYTE, next, 0, WORLD);
  MPI_Wait(&flush, MPI_STATUS_IGNORE);
  expect_pattern(LARGE, 2, previous, 0, WORLD);
  MPI_Comm_detach_buffer(WORLD, &buffer, &size);
}

CASE(messages_move_while_a_free_waits_for_the_hosts_buffer) {
  MPI_Comm inter = even_to_odd();
  MPI_Comm_attach_buffer(inter, blank(2 * LARGE), 2 * LARGE);
  if (rank == 0) MPI_Bsend(patterned(LARGE, 1), LARGE, MPI_BYTE, 0, 0, inter);
  MPI_Request request = hold_up_rank_1();
  if (rank == 1) expect_pattern(LARGE, 1, 0, 0, inter);
  MPI_Comm_free(&inter);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
}

#endif
