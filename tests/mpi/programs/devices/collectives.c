// The collectives with device pointers, where they go to the host: in their persistent forms, on an intercommunicator,
// and under FAIRLEAD_SUMS=host. Up to 4 ranks.
#include "twice.h"

enum { COUNT = 600, TOTAL = 12 * COUNT, MOST = 4 };
enum Form { BLOCKING, NONBLOCKING, PERSISTENT, FORMS };

static MPI_Comm comm;
static MPI_Datatype type;
static enum Form form;
static bool in_place;
static int root;
static MPI_Request request;

static const int counts[MOST] = {COUNT, COUNT, COUNT, COUNT};
static const int places[MOST] = {2 * COUNT + 5, 1, 3 * COUNT + 9, COUNT + 2};
static const int byte_places[MOST] = {48 * COUNT, 0, 24 * COUNT, 72 * COUNT};
static const MPI_Aint wide_places[MOST] = {48L * COUNT, 0, 24L * COUNT, 72L * COUNT};

static void finish(const struct Pair* pair) {
  for (int round = 0; round < (form == PERSISTENT ? 2 : 1); ++round) {
    if (form == PERSISTENT) MPI_Start(&request);
    if (form != BLOCKING) MPI_Wait(&request, MPI_STATUS_IGNORE);
    look_at_in(pair);
    change_out(pair);
  }
  if (form == PERSISTENT) MPI_Request_free(&request);
}

#define IN_FORM(name, nonblocking, ...)                                                      \
  if (form == BLOCKING) CALL(MPI_##name, __VA_ARGS__, comm);                                 \
  if (form == NONBLOCKING) CALL(MPI_##nonblocking, __VA_ARGS__, comm, &request);             \
  if (form == PERSISTENT) CALL_PERSISTENT(name, __VA_ARGS__, comm, MPI_INFO_NULL, &request); \
  finish(pair)

static void with_all_members(const struct Pair* pair) {
  int size;
  MPI_Comm_size(comm, &size);
  const int shares[MOST] = {TOTAL / size + (size > 1), TOTAL / size - 1, TOTAL / size, TOTAL / size};
  MPI_Datatype types[MOST] = {type, type, type, type};
  const void* out = in_place ? MPI_IN_PLACE : pair->out;
  void* in = pair->in;
  IN_FORM(Allreduce, Iallreduce, out, in, COUNT, MPI_DOUBLE, MPI_SUM);
  IN_FORM(Reduce_scatter, Ireduce_scatter, out, in, shares, MPI_DOUBLE, MPI_SUM);
  IN_FORM(Reduce_scatter_block, Ireduce_scatter_block, out, in, TOTAL / size, MPI_DOUBLE, MPI_SUM);
  IN_FORM(Allgather, Iallgather, out, COUNT, MPI_DOUBLE, in, COUNT, type);
  IN_FORM(Allgatherv, Iallgatherv, out, COUNT, MPI_DOUBLE, in, counts, places, type);
  IN_FORM(Alltoall, Ialltoall, out, COUNT, type, in, COUNT, type);
  IN_FORM(Alltoallv, Ialltoallv, out, counts, places, type, in, counts, places, type);
  IN_FORM(Alltoallw, Ialltoallw, out, counts, byte_places, types, in, counts, byte_places, types);
}

// What means nothing on a rank points to the end of its buffer, where a copy would fail.
static void with_a_root(const struct Pair* pair) {
  const bool is_root = root == MPI_ROOT || (comm == WORLD && rank == root);
  const int last = DOUBLES - 1;
  const int own = root < 0 ? last : 0;
  const int all = is_root ? 0 : last;
  const void* out = in_place && is_root ? MPI_IN_PLACE : pair->out + own;
  void* in = in_place && is_root ? MPI_IN_PLACE : pair->in + own;
  IN_FORM(Bcast, Ibcast, pair->in + (root == MPI_PROC_NULL ? last : 0), COUNT, type, root);
  IN_FORM(Reduce, Ireduce, out, pair->in + all, COUNT, MPI_DOUBLE, MPI_SUM, root);
  IN_FORM(Gather, Igather, out, COUNT, MPI_DOUBLE, pair->in + all, COUNT, type, root);
  IN_FORM(Gatherv, Igatherv, out, COUNT, MPI_DOUBLE, pair->in + all, counts, places, type, root);
  IN_FORM(Scatter, Iscatter, pair->out + all, COUNT, type, in, COUNT, MPI_DOUBLE, root);
  IN_FORM(Scatterv, Iscatterv, pair->out + all, counts, places, type, in, COUNT, MPI_DOUBLE, root);
}

static void in_rank_order(const struct Pair* pair) {
  const void* out = in_place ? MPI_IN_PLACE : pair->out;
  IN_FORM(Scan, Iscan, out, pair->in, COUNT, MPI_DOUBLE, MPI_SUM);
  IN_FORM(Exscan, Iexscan, out, pair->in + (rank == 0 && !in_place ? DOUBLES - 1 : 0), COUNT, MPI_DOUBLE, MPI_SUM);
}

static void among_neighbors(const struct Pair* pair) {
  MPI_Datatype types[] = {type, type};
  const void* out = pair->out;
  void* in = pair->in;
  IN_FORM(Neighbor_allgather, Ineighbor_allgather, out, COUNT, MPI_DOUBLE, in, COUNT, type);
  IN_FORM(Neighbor_allgatherv, Ineighbor_allgatherv, out, COUNT, MPI_DOUBLE, in, counts, places, type);
  IN_FORM(Neighbor_alltoall, Ineighbor_alltoall, out, COUNT, MPI_DOUBLE, in, COUNT, type);
  IN_FORM(Neighbor_alltoallv, Ineighbor_alltoallv, out, counts, places, MPI_DOUBLE, in, counts, places, type);
  IN_FORM(Neighbor_alltoallw, Ineighbor_alltoallw, out, counts, wide_places, types, in, counts, wide_places, types);
}

static void in_all_forms(MPI_Comm on, void (*calls)(const struct Pair*)) {
  CHECK(ranks <= MOST);
  comm = on;
  type = spaced_double();
  for (form = BLOCKING; form < FORMS; ++form) twice(calls);
  MPI_Type_free(&type);
}

CASE(collectives_within_a_group) {
  root = ranks - 1;
  for (int turn = 0; turn < 2; ++turn) {
    in_place = turn == 0;
    in_all_forms(WORLD, with_all_members);
    in_all_forms(WORLD, with_a_root);
    in_all_forms(WORLD, in_rank_order);
  }
}

CASE(collectives_between_groups) {
  MPI_Comm inter = even_to_odd();
  in_place = false;
  in_all_forms(inter, with_all_members);
  for (int chief = 0; chief < 2; ++chief) {
    root = rank == chief ? MPI_ROOT : rank % 2 == chief ? MPI_PROC_NULL : 0;
    in_all_forms(inter, with_a_root);
  }
  MPI_Comm_free(&inter);
}

CASE(collectives_on_a_line) {
  const int periodic = 0;
  MPI_Comm line;
  MPI_Cart_create(WORLD, 1, &ranks, &periodic, 0, &line);
  in_all_forms(line, among_neighbors);
  MPI_Comm_free(&line);
}
