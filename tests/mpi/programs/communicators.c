// Every way to make a communicator gives one that carries its own traffic and no other's. Three ranks or more.
#include "harness.h"

// Runs a ring while a wildcard receive waits on MPI_COMM_WORLD, and frees the communicator.
static void check_comm(const char* name, MPI_Comm comm) {
  MPI_Request bystander;
  MPI_Status status;
  note("%s", name);
  MPI_Irecv(blank(LARGE), LARGE, MPI_BYTE, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &bystander);
  if (comm != MPI_COMM_NULL) {
    ring_of_all_sizes(comm);
    MPI_Comm_free(&comm);
    CHECK(comm == MPI_COMM_NULL);
  }
  MPI_Cancel(&bystander);
  MPI_Wait(&bystander, &status);
  CHECK(was_cancelled(&status));
  MPI_Barrier(WORLD);
  release_buffers();
}

#define CHECK_COMM(constructor)     \
  do {                              \
    MPI_Comm comm = MPI_COMM_NULL;  \
    constructor;                    \
    check_comm(#constructor, comm); \
  } while (0)

CASE(copies_and_splits) {
  CHECK_COMM(MPI_Comm_dup(WORLD, &comm));
  CHECK_COMM(MPI_Comm_dup(MPI_COMM_SELF, &comm));
  CHECK_COMM(MPI_Comm_dup_with_info(WORLD, MPI_INFO_NULL, &comm));
  CHECK_COMM(MPI_Comm_split(WORLD, rank % 2, -rank, &comm));
  CHECK_COMM(MPI_Comm_split(WORLD, rank == 0 ? MPI_UNDEFINED : 0, -rank, &comm));
  CHECK_COMM(MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_SHARED, -rank, MPI_INFO_NULL, &comm));
}

CASE(from_groups) {
  MPI_Group all, ends;
  MPI_Comm_group(WORLD, &all);
  MPI_Group_incl(all, 2, (int[]){ranks - 1, 0}, &ends);
  CHECK_COMM(MPI_Comm_create(WORLD, ends, &comm));
  CHECK_COMM(if (rank == 0 || rank == ranks - 1) MPI_Comm_create_group(WORLD, ends, 5, &comm));
  MPI_Group_free(&ends);
  MPI_Group_free(&all);
}

CASE(with_topologies) {
  MPI_Comm grid;
  const int one = 1;
  MPI_Cart_create(WORLD, 2, (int[]){ranks, 1}, (int[]){1, 0}, 1, &grid);
  CHECK_COMM(MPI_Cart_sub(grid, ((int[]){1, 0}), &comm));
  check_comm("MPI_Cart_create", grid);
  CHECK_COMM(MPI_Graph_create(WORLD, 2, ((int[]){1, 2}), ((int[]){1, 0}), 0, &comm));
  CHECK_COMM(MPI_Dist_graph_create(WORLD, 1, &rank, &one, &next, &one, MPI_INFO_NULL, 0, &comm));
  CHECK_COMM(MPI_Dist_graph_create_adjacent(WORLD, 1, &previous, &one, 1, &next, &one, MPI_INFO_NULL, 0, &comm));
}

CASE(an_intercommunicator_its_copy_and_its_merger) {
  MPI_Comm inter = even_to_odd(), copy;
  MPI_Comm_dup(inter, &copy);
  FOR_EACH_SIZE(bytes) {
    if (rank == 0) send_pattern(bytes, 1, 0, 0, copy);
    if (rank == 1) expect_pattern(bytes, 1, MPI_ANY_SOURCE, 0, copy);
  }
  CHECK_COMM(MPI_Intercomm_merge(inter, rank % 2 == 0, &comm));
  MPI_Comm_free(&copy);
  MPI_Comm_free(&inter);
}

CASE(idup_does_not_wait_for_other_ranks) {
  for (int first = 0; first < ranks; ++first) {
    MPI_Comm comm;
    MPI_Request request;
    if (rank != first) MPI_Recv(NULL, 0, MPI_BYTE, previous, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Comm_idup(WORLD, &comm, &request);
    if (next != first) MPI_Ssend(NULL, 0, MPI_BYTE, next, 0, WORLD);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    check_comm("MPI_Comm_idup", comm);
  }
}

CASE(several_idups_complete_in_any_order_and_way) {
  MPI_Comm comms[WAYS];
  MPI_Request requests[WAYS];
  for (int i = 0; i < WAYS; ++i) MPI_Comm_idup(WORLD, &comms[i], &requests[i]);
  for (int step = 0; step < WAYS; ++step) {
    const int i = (step * 3 + rank) % WAYS;
    complete(i, &requests[i], MPI_STATUS_IGNORE);
    MPI_Isend(patterned(100, i), 100, MPI_BYTE, next, 0, comms[i], &requests[i]);
  }
  for (int i = 0; i < WAYS; ++i) expect_pattern(100, i, MPI_ANY_SOURCE, MPI_ANY_TAG, comms[i]);
  MPI_Waitall(WAYS, requests, MPI_STATUSES_IGNORE);
  for (int i = 0; i < WAYS; ++i) MPI_Comm_free(&comms[i]);
}

CASE(ranks_that_made_different_numbers_of_communicators_agree) {
  MPI_Comm own[64];
  for (int i = 0; i < 3 * rank; ++i) MPI_Comm_dup(MPI_COMM_SELF, &own[i]);
  CHECK_COMM(MPI_Comm_split(WORLD, 0, -rank, &comm));
  for (int i = 0; i < 3 * rank; ++i) MPI_Comm_free(&own[i]);
}

FAIRLEAD_CASE(blocking_calls_overlap_an_idup) {
  for (int round = 0; round < 50; ++round) {
    MPI_Comm first, second;
    MPI_Request request;
    MPI_Comm_idup(WORLD, &first, &request);
    if (rank == round % ranks) sleep_ms(1);
    if (round % 2 == 0) MPI_Comm_dup(WORLD, &second);
    if (round % 2 == 1) MPI_Comm_split(WORLD, 0, 0, &second);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Comm_free(&first);
    CHECK_EQ(MPI_Comm_free(&second), MPI_SUCCESS);
  }
}
