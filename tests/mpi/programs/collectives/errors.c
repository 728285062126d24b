// Each kind of bad argument gives the standard's error class, from every collective that takes it.
#include "draws.h"

struct Arguments {
  void *out, *in;
  int count, root;
  MPI_Datatype type;
  MPI_Op op;
  MPI_Comm comm;
};

enum Family { ROOTED = 1, REDUCING = 2, NEIGHBORLY = 4, ANY = 8 };

static struct Arguments good(void) {
  const int periodic = 1;
  MPI_Comm ring;
  MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
  MPI_Cart_create(WORLD, 1, &ranks, &periodic, 0, &ring);
  return (struct Arguments){blank(KIB), blank(KIB), 1, 0, MPI_INT, MPI_SUM, ring};
}

#define BOTH(family, blocking, nonblocking, ...)                       \
  if ((families & ((family) | ANY)) != 0) {                            \
    CHECK_CLASS(blocking(__VA_ARGS__, a.comm), expected);              \
    CHECK_CLASS(nonblocking(__VA_ARGS__, a.comm, &request), expected); \
  }

// NOLINTNEXTLINE(readability-function-cognitive-complexity): it is a flat list.
static void calls_give(int expected, unsigned families, struct Arguments a) {
  MPI_Request request;
  int counts[MOST_RANKS];
  const int places[MOST_RANKS] = {0};
  const MPI_Aint wide[MOST_RANKS] = {0};
  MPI_Datatype types[MOST_RANKS];
  for (int i = 0; i < MOST_RANKS; ++i) {
    counts[i] = a.count;
    types[i] = a.type;
  }
#define ONE(buffer) a.buffer, a.count, a.type
#define MANY(buffer) a.buffer, counts, places, a.type
  BOTH(ROOTED, MPI_Bcast, MPI_Ibcast, ONE(in), a.root)
  BOTH(ROOTED, MPI_Gather, MPI_Igather, ONE(out), ONE(in), a.root)
  BOTH(ROOTED, MPI_Gatherv, MPI_Igatherv, ONE(out), MANY(in), a.root)
  BOTH(ROOTED, MPI_Scatter, MPI_Iscatter, ONE(out), ONE(in), a.root)
  BOTH(ROOTED, MPI_Scatterv, MPI_Iscatterv, MANY(out), ONE(in), a.root)
  BOTH(ROOTED | REDUCING, MPI_Reduce, MPI_Ireduce, a.out, ONE(in), a.op, a.root)
  BOTH(REDUCING, MPI_Allreduce, MPI_Iallreduce, a.out, ONE(in), a.op)
  BOTH(REDUCING, MPI_Scan, MPI_Iscan, a.out, ONE(in), a.op)
  BOTH(REDUCING, MPI_Exscan, MPI_Iexscan, a.out, ONE(in), a.op)
  BOTH(REDUCING, MPI_Reduce_scatter_block, MPI_Ireduce_scatter_block, a.out, ONE(in), a.op)
  BOTH(REDUCING, MPI_Reduce_scatter, MPI_Ireduce_scatter, a.out, a.in, counts, a.type, a.op)
  BOTH(0, MPI_Allgather, MPI_Iallgather, ONE(out), ONE(in))
  BOTH(0, MPI_Allgatherv, MPI_Iallgatherv, ONE(out), MANY(in))
  BOTH(0, MPI_Alltoall, MPI_Ialltoall, ONE(out), ONE(in))
  BOTH(0, MPI_Alltoallv, MPI_Ialltoallv, MANY(out), MANY(in))
  BOTH(0, MPI_Alltoallw, MPI_Ialltoallw, a.out, counts, places, types, a.in, counts, places, types)
  BOTH(NEIGHBORLY, MPI_Neighbor_allgather, MPI_Ineighbor_allgather, ONE(out), ONE(in))
  BOTH(NEIGHBORLY, MPI_Neighbor_allgatherv, MPI_Ineighbor_allgatherv, ONE(out), MANY(in))
  BOTH(NEIGHBORLY, MPI_Neighbor_alltoall, MPI_Ineighbor_alltoall, ONE(out), ONE(in))
  BOTH(NEIGHBORLY, MPI_Neighbor_alltoallv, MPI_Ineighbor_alltoallv, MANY(out), MANY(in))
  BOTH(NEIGHBORLY, MPI_Neighbor_alltoallw, MPI_Ineighbor_alltoallw, a.out, counts, wide, types, a.in, counts, wide,
       types)
}

/// Checks the calls with one argument changed, and that the communicator still works.
#define GIVES(expected, families, change) \
  do {                                    \
    struct Arguments a = base;            \
    change;                               \
    note("%s", #change);                  \
    calls_give(expected, families, a);    \
    MPI_Barrier(base.comm);               \
  } while (0)

NAMED_CASE(bad_roots_counts_and_buffers) {
  const struct Arguments base = good();
  GIVES(MPI_ERR_ROOT, ROOTED, a.root = ranks);
  GIVES(MPI_ERR_ROOT, ROOTED, a.root = -1);
  GIVES(MPI_ERR_ROOT, ROOTED, a.root = MPI_ROOT);
  GIVES(MPI_ERR_ROOT, ROOTED, (a.root = MPI_PROC_NULL, a.count = 0));
  GIVES(MPI_ERR_COUNT, ANY, a.count = -1);
  GIVES(MPI_ERR_BUFFER, ANY, a.out = a.in = NULL);
  GIVES(MPI_ERR_TOPOLOGY, NEIGHBORLY, a.comm = WORLD);
  GIVES(MPI_ERR_COMM, ANY, a.comm = MPI_COMM_NULL);
}

NAMED_CASE(bad_types_and_operations) {
  const struct Arguments base = good();
  MPI_Datatype pair;
  MPI_Type_contiguous(2, MPI_INT, &pair);
  GIVES(MPI_ERR_TYPE, ANY, a.type = MPI_DATATYPE_NULL);
  GIVES(MPI_ERR_TYPE, ANY, a.type = pair);
  MPI_Type_commit(&pair);
  GIVES(MPI_ERR_OP, REDUCING, a.type = pair);
  GIVES(MPI_ERR_OP, REDUCING, a.op = MPI_OP_NULL);
  GIVES(MPI_ERR_OP, REDUCING, a.op = MPI_REPLACE);
  GIVES(MPI_ERR_OP, REDUCING, a.op = MPI_NO_OP);
  GIVES(MPI_ERR_OP, REDUCING, a.op = MPI_MAXLOC);
  GIVES(MPI_ERR_OP, REDUCING, (a.op = MPI_BAND, a.type = MPI_DOUBLE));
  GIVES(MPI_ERR_OP, REDUCING, (a.op = MPI_MAX, a.type = MPI_C_DOUBLE_COMPLEX));
  GIVES(MPI_ERR_OP, REDUCING, (a.op = MPI_OP_NULL, a.count = 0));
  GIVES(MPI_ERR_OP, REDUCING, (a.op = MPI_REPLACE, a.count = 0));
  GIVES(MPI_ERR_OP, REDUCING, (a.op = MPI_BAND, a.type = MPI_DOUBLE, a.count = 0));
}

NAMED_CASE(in_place_away_from_the_root) {
  const struct Arguments a = good();
  CHECK_CLASS(MPI_Reduce(MPI_IN_PLACE, ONE(in), a.op, next, a.comm), MPI_ERR_ARG);
  CHECK_CLASS(MPI_Gather(MPI_IN_PLACE, 1, MPI_INT, ONE(in), next, a.comm), MPI_ERR_ARG);
  CHECK_CLASS(MPI_Scatter(ONE(out), MPI_IN_PLACE, 1, MPI_INT, next, a.comm), MPI_ERR_ARG);
  CHECK_CLASS(MPI_Allreduce(a.out, MPI_IN_PLACE, 1, MPI_INT, a.op, a.comm), MPI_ERR_BUFFER);
}

NAMED_CASE(a_broadcast_too_long_for_its_buffer) {
  const struct Arguments a = good();
  CHECK_EQ(ranks, 2);
  unsigned char* data = rank == 0 ? patterned(16, 1) : blank(16);
  CHECK_CLASS(MPI_Bcast(data, rank == 0 ? 16 : 8, MPI_BYTE, 0, a.comm), rank == 0 ? MPI_SUCCESS : MPI_ERR_TRUNCATE);
  CHECK(rank == 0 || is_blank(data + 8, 8));
}
