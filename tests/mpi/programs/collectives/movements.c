// Each collective that moves data, against a model of which block goes where.
#include <string.h>

#include "blocks.h"

enum Kind { BCAST, GATHER, SCATTER, ALLGATHER, ALLTOALL, NEIGHBOR_ALLGATHER, NEIGHBOR_ALLTOALL };
enum { NOBODY = -1, MOST_UNITS = 6000 };

/// A block is named by its sender, and a key that tells that sender's blocks apart.
struct Name {
  int from, key;
};

struct Edges {
  int out_count, in_count;
  struct Name out[MOST_BLOCKS], in[MOST_BLOCKS];
};

struct Call {
  enum Kind kind;
  enum Form form;
  struct Team team;
  int root, units, seed;
  bool in_place;
  struct Blocks out, in;
  MPI_Request request;
};

static void add_out(struct Edges* edges, int me, int key) { edges->out[edges->out_count++] = (struct Name){me, key}; }
static void add_in(struct Edges* edges, int from, int key) { edges->in[edges->in_count++] = (struct Name){from, key}; }

static struct Edges edges_of(const struct Call* call, struct Edges neighbors) {
  const int me = call->team.me;
  const bool is_root = me == call->root;
  struct Edges edges = {0};
  if (call->kind == NEIGHBOR_ALLTOALL) return neighbors;
  if (call->kind == GATHER || call->kind == ALLGATHER || call->kind == NEIGHBOR_ALLGATHER) add_out(&edges, me, 0);
  if (call->kind == BCAST || call->kind == SCATTER) add_in(&edges, call->root, call->kind == BCAST ? 0 : me);
  for (int i = 0; call->kind == NEIGHBOR_ALLGATHER && i < neighbors.in_count; ++i) {
    add_in(&edges, neighbors.in[i].from, 0);
  }
  for (int peer = 0; peer < call->team.size; ++peer) {
    if (call->kind == ALLTOALL || (call->kind == SCATTER && is_root)) add_out(&edges, me, peer);
    if (call->kind == ALLGATHER || (call->kind == GATHER && is_root)) add_in(&edges, peer, 0);
    if (call->kind == ALLTOALL) add_in(&edges, peer, me);
  }
  return edges;
}

static int ints_in(const struct Call* call, struct Name name) {
  if (call->form == EQUAL) return UNIT * call->units;
  const bool symmetric = call->kind == ALLTOALL && call->in_place;
  const uint64_t mixed = symmetric ? mix(call->seed, name.from + name.key, (uint64_t)name.from * name.key)
                                   : mix(call->seed, name.from, name.key);
  return mixed % 4 == 0 ? 0 : UNIT * (int)(mixed / 4 % (call->units + 1));
}

static void prepare(struct Call* call, const struct Edges* edges) {
  const int me = call->team.me;
  struct Blocks* out = &call->out;
  struct Blocks* in = &call->in;
  out->blocks = edges->out_count;
  in->blocks = edges->in_count;
  for (int i = 0; i < out->blocks; ++i) out->ints[i] = ints_in(call, edges->out[i]);
  for (int i = 0; i < in->blocks; ++i) in->ints[i] = ints_in(call, edges->in[i]);
  lay_out(out, call->form);
  lay_out(in, call->form);
  for (int i = 0; i < out->blocks; ++i) write_block(out, i, out->data, mix(call->seed, me, edges->out[i].key));
  memcpy(out->expected, out->data, out->length);
  for (int i = 0; i < in->blocks; ++i) {
    const struct Name name = edges->in[i];
    if (name.from != NOBODY) write_block(in, i, in->expected, mix(call->seed, name.from, name.key));
    if (call->in_place && call->kind == ALLTOALL) {
      write_block(in, i, in->data, mix(call->seed, me, i));
    } else if (call->in_place && name.from == me) {
      write_block(in, i, in->data, mix(call->seed, me, name.key));
    }
  }
}

// What MPI_IN_PLACE makes meaningless is given as nonsense.
#define ONE(b, gone) \
  (gone) ? MPI_IN_PLACE : (b)->placed, (gone) ? -1 : (b)->counts[0], (gone) ? (MPI_Datatype)0 : (b)->types[0]
#define LISTS(b, gone, places) \
  (gone) ? MPI_IN_PLACE : (b)->placed, (gone) ? NULL : (b)->counts, (gone) ? NULL : (b)->places
#define MANY(b, gone) LISTS(b, gone, places), (b)->types[0]
#define TYPED(b, gone, places) LISTS(b, gone, places), (gone) ? NULL : (b)->types

static void start_equal(struct Call* call, MPI_Request* request) {
  const struct Blocks* out = &call->out;
  const struct Blocks* in = &call->in;
  const bool gone = call->in_place;
  MPI_Comm comm = call->team.comm;
  switch (call->kind) {
    case BCAST:
      EITHER(request, MPI_Bcast, MPI_Ibcast, ONE(in, false), call->root, comm);
      break;
    case GATHER:
      EITHER(request, MPI_Gather, MPI_Igather, ONE(out, gone), ONE(in, false), call->root, comm);
      break;
    case SCATTER:
      EITHER(request, MPI_Scatter, MPI_Iscatter, ONE(out, false), ONE(in, gone), call->root, comm);
      break;
    case ALLGATHER:
      EITHER(request, MPI_Allgather, MPI_Iallgather, ONE(out, gone), ONE(in, false), comm);
      break;
    case ALLTOALL:
      EITHER(request, MPI_Alltoall, MPI_Ialltoall, ONE(out, gone), ONE(in, false), comm);
      break;
    case NEIGHBOR_ALLGATHER:
      EITHER(request, MPI_Neighbor_allgather, MPI_Ineighbor_allgather, ONE(out, false), ONE(in, false), comm);
      break;
    case NEIGHBOR_ALLTOALL:
      EITHER(request, MPI_Neighbor_alltoall, MPI_Ineighbor_alltoall, ONE(out, false), ONE(in, false), comm);
  }
}

static void start_varied(struct Call* call, MPI_Request* request) {
  const struct Blocks* out = &call->out;
  const struct Blocks* in = &call->in;
  const bool gone = call->in_place;
  MPI_Comm comm = call->team.comm;
  switch (call->kind) {
    case GATHER:
      EITHER(request, MPI_Gatherv, MPI_Igatherv, ONE(out, gone), MANY(in, false), call->root, comm);
      break;
    case SCATTER:
      EITHER(request, MPI_Scatterv, MPI_Iscatterv, MANY(out, false), ONE(in, gone), call->root, comm);
      break;
    case ALLGATHER:
      EITHER(request, MPI_Allgatherv, MPI_Iallgatherv, ONE(out, gone), MANY(in, false), comm);
      break;
    case ALLTOALL:
      EITHER(request, MPI_Alltoallv, MPI_Ialltoallv, MANY(out, gone), MANY(in, false), comm);
      break;
    case NEIGHBOR_ALLGATHER:
      EITHER(request, MPI_Neighbor_allgatherv, MPI_Ineighbor_allgatherv, ONE(out, false), MANY(in, false), comm);
      break;
    default:
      EITHER(request, MPI_Neighbor_alltoallv, MPI_Ineighbor_alltoallv, MANY(out, false), MANY(in, false), comm);
  }
}

static void start_typed(struct Call* call, MPI_Request* request) {
  if (call->kind == ALLTOALL) {
    EITHER(request, MPI_Alltoallw, MPI_Ialltoallw, TYPED(&call->out, call->in_place, byte_places),
           TYPED(&call->in, false, byte_places), call->team.comm);
  } else {
    EITHER(request, MPI_Neighbor_alltoallw, MPI_Ineighbor_alltoallw, TYPED(&call->out, false, wide_places),
           TYPED(&call->in, false, wide_places), call->team.comm);
  }
}

/// A call with one block takes it from the start of the buffer.
static void drop_displacement(struct Blocks* one) {
  if (one->blocks != 1) return;
  one->data += one->byte_places[0] / sizeof(int);
  one->expected += one->byte_places[0] / sizeof(int);
  one->length -= one->byte_places[0];
  one->wide_places[0] = one->places[0] = one->byte_places[0] = 0;
}

static void start(struct Call* call, enum Kind kind, enum Form form, struct Team team, const struct Edges* neighbors) {
  *call = (struct Call){.kind = kind, .form = form, .team = team, .request = MPI_REQUEST_NULL};
  call->root = draw(1000) % team.size;
  call->units = draw_size(MOST_UNITS);
  call->seed = draw(1 << 30);
  const bool may_be_in_place = kind <= SCATTER ? team.me == call->root : kind <= ALLTOALL;
  call->in_place = (draw(3) == 0 || kind == BCAST) && may_be_in_place;
  const struct Edges edges = edges_of(call, *neighbors);
  prepare(call, &edges);
  drop_displacement(&call->out);
  drop_displacement(&call->in);
  call->out.placed = place(call->out.data, call->out.length);
  call->in.placed = place(call->in.data, call->in.length);
  note("starting kind %d, form %d", kind, form);
  void (*const starters[])(struct Call*, MPI_Request*) = {start_equal, start_varied, start_typed};
  starters[form](call, draw(2) == 0 ? &call->request : NULL);
  free_types(&call->out);
  free_types(&call->in);
}

static void finish(struct Call* call) {
  note("kind %d, form %d, member %d of %d, root %d, %d units, in place %d", call->kind, call->form, call->team.me,
       call->team.size, call->root, call->units, call->in_place);
  if (call->request != MPI_REQUEST_NULL) complete(draw_own(WAYS), &call->request, MPI_STATUS_IGNORE);
  fetch(call->out.data, call->out.placed, call->out.length);
  fetch(call->in.data, call->in.placed, call->in.length);
  CHECK(memcmp(call->in.data, call->in.expected, call->in.length) == 0);
  CHECK(memcmp(call->out.data, call->out.expected, call->out.length) == 0);
}

/// The nonblocking calls all overlap, outlive their communicator, and end in any order.
static void play(enum Kind first, enum Kind last, struct Team team, const struct Edges* neighbors) {
  static struct Call calls[3 * (NEIGHBOR_ALLTOALL + 1)];
  int count = 0;
  for (enum Kind kind = first; kind <= last; ++kind) {
    const enum Form widest = kind == BCAST ? EQUAL : kind == ALLTOALL || kind == NEIGHBOR_ALLTOALL ? W : V;
    for (enum Form form = EQUAL; form <= widest; ++form) start(&calls[count++], kind, form, team, neighbors);
  }
  MPI_Request barrier = MPI_REQUEST_NULL;
  MPI_Request* request = draw(2) == 0 ? &barrier : NULL;
  EITHER(request, MPI_Barrier, MPI_Ibarrier, team.comm);
  MPI_Comm_free(&team.comm);
  const int shift = draw_own(count);
  for (int i = 0; i < count; ++i) finish(&calls[(shift + i) % count]);
  MPI_Wait(&barrier, MPI_STATUS_IGNORE);
  release_placed();
  release_buffers();
}

FAIRLEAD_CASE(random_movements) {
  const struct Edges none = {0};
  for (int round = 3 * start_draws(); round > 0; --round) play(BCAST, ALLTOALL, draw_team(), &none);
}

// In a periodic dimension of one or two, both neighbours are one rank: what goes up must still arrive from below.
static MPI_Comm make_grid(struct Team team, struct Edges* edges) {
  int extents[3] = {0};
  const int periodic[3] = {draw(2), draw(2), draw(2)};
  const int dimensions = 1 + draw(3);
  MPI_Comm grid;
  MPI_Dims_create(team.size, dimensions, extents);
  MPI_Cart_create(team.comm, dimensions, extents, periodic, 0, &grid);
  for (int i = 0; i < 2 * dimensions; ++i) {
    int sides[2];
    MPI_Cart_shift(grid, i / 2, 1, &sides[0], &sides[1]);
    add_out(edges, team.me, i);
    add_in(edges, sides[i % 2] == MPI_PROC_NULL ? NOBODY : sides[i % 2], i ^ 1);
  }
  return grid;
}

/// Up to two edges from any rank to any, itself included.
static int edges_between(int seed, int from, int to) { return (int)(mix(seed, from, to) % 5 / 2); }

static MPI_Comm make_distributed_graph(struct Team team, struct Edges* edges) {
  const int seed = draw(1 << 30);
  int sources[MOST_BLOCKS];
  int destinations[MOST_BLOCKS];
  const int weights[MOST_BLOCKS] = {0};
  for (int peer = team.size - 1; peer >= 0; --peer) {
    for (int copy = 0; copy < edges_between(seed, team.me, peer); ++copy) {
      destinations[edges->out_count] = peer;
      add_out(edges, team.me, 2 * peer + copy);
    }
    for (int copy = 0; copy < edges_between(seed, peer, team.me); ++copy) {
      sources[edges->in_count] = peer;
      add_in(edges, peer, 2 * team.me + copy);
    }
  }
  MPI_Comm graph;
  MPI_Dist_graph_create_adjacent(team.comm, edges->in_count, sources, weights, edges->out_count, destinations, weights,
                                 MPI_INFO_NULL, 0, &graph);
  return graph;
}

static MPI_Comm make_graph(struct Team team, struct Edges* edges) {
  const int seed = draw(1 << 30);
  int ends[MOST_RANKS];
  int all[MOST_RANKS * MOST_BLOCKS];
  int count = 0;
  for (int from = 0; from < team.size; ++from) {
    for (int to = 0; to < team.size; ++to) {
      for (int copy = 0; copy < edges_between(seed, from + to, from * to); ++copy) {
        all[count++] = to;
        if (from != team.me) continue;
        add_out(edges, from, 2 * to + copy);
        add_in(edges, to, 2 * from + copy);
      }
    }
    ends[from] = count;
  }
  MPI_Comm graph;
  MPI_Graph_create(team.comm, team.size, ends, all, 0, &graph);
  return graph;
}

FAIRLEAD_CASE(random_neighborhoods) {
  MPI_Comm (*const makers[])(struct Team, struct Edges*) = {make_grid, make_distributed_graph, make_graph};
  for (int round = 3 * start_draws(); round > 0; --round) {
    struct Team team = draw_team();
    struct Edges edges = {0};
    MPI_Comm shaped = makers[round % LENGTH(makers)](team, &edges);
    MPI_Comm_free(&team.comm);
    play(NEIGHBOR_ALLGATHER, NEIGHBOR_ALLTOALL, team_of(shaped), &edges);
  }
}

CASE(nobody_leaves_a_barrier_before_all_have_come) {
  for (int late = 0; late < ranks; ++late) {
    MPI_Request request;
    MPI_Comm comm;
    MPI_Comm_dup(WORLD, &comm);
    if (rank != late) {
      MPI_Ibarrier(comm, &request);
      CHECK(stays_pending(&request));
    }
    MPI_Barrier(WORLD);
    if (rank == late) MPI_Ibarrier(comm, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Comm_free(&comm);
  }
}

// A domain with no neighbours has no halo to allocate.
CASE(blocks_of_missing_neighbors_need_no_memory) {
  const int one = 1;
  const int periodic = 0;
  const int counts[] = {1, 1};
  const int places[] = {0, 0};
  const MPI_Aint addresses[] = {0, 0};
  MPI_Datatype types[] = {MPI_INT, MPI_INT};
  MPI_Comm alone;
  MPI_Cart_create(MPI_COMM_SELF, 1, &one, &periodic, 0, &alone);
  MPI_Comm_set_errhandler(alone, MPI_ERRORS_RETURN);
  CHECK_CLASS(MPI_Neighbor_allgather(NULL, 1, MPI_INT, NULL, 1, MPI_INT, alone), MPI_SUCCESS);
  CHECK_CLASS(MPI_Neighbor_allgatherv(NULL, 1, MPI_INT, NULL, counts, places, MPI_INT, alone), MPI_SUCCESS);
  CHECK_CLASS(MPI_Neighbor_alltoall(NULL, 1, MPI_INT, NULL, 1, MPI_INT, alone), MPI_SUCCESS);
  CHECK_CLASS(MPI_Neighbor_alltoallv(NULL, counts, places, MPI_INT, NULL, counts, places, MPI_INT, alone), MPI_SUCCESS);
  CHECK_CLASS(MPI_Neighbor_alltoallw(MPI_BOTTOM, counts, addresses, types, MPI_BOTTOM, counts, addresses, types, alone),
              MPI_SUCCESS);
  MPI_Comm_free(&alone);
}
