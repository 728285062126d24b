// Each collective that reduces, against a serial loop in rank order.
#include <math.h>
#include <string.h>

#include "elements.h"

enum Kind { REDUCE, ALLREDUCE, REDUCE_SCATTER, REDUCE_SCATTER_BLOCK, SCAN, EXSCAN, KINDS };

struct Call {
  enum Kind kind;
  struct Team team;
  const struct Element* element;
  enum Op op;
  int root, seed, total, counts[MOST_RANKS];
  int first, count, members;  ///< This rank gets `count` elements from `first` on, reduced over so many members.
  bool in_place;
  MPI_Aint extent;
  unsigned char *out, *in, *placed_out, *placed_in;
  MPI_Request request;
};

static struct Value contribution(const struct Call* call, int member, int index) {
  return value_from(call->element, call->op, mix(call->seed, member, index));
}

static void draw_counts(struct Call* call, int most) {
  const int me = call->team.me;
  call->total = call->count = draw_size(most);
  call->members = call->kind == SCAN ? me + 1 : call->kind == EXSCAN ? me : call->team.size;
  if (call->members == 0 || (call->kind == REDUCE && me != call->root)) call->count = 0;
  if (call->kind != REDUCE_SCATTER && call->kind != REDUCE_SCATTER_BLOCK) return;
  const int each = (call->total + 3) / 4;
  call->total = 0;
  for (int member = 0; member < call->team.size; ++member) {
    call->counts[member] = call->kind == REDUCE_SCATTER ? (int)(mix(call->seed, member, 0) % 3) * each : each;
    if (member == me) call->first = call->total;
    call->total += call->counts[member];
  }
  call->count = call->counts[me];
}

static void draw_call(struct Call* call, int most) {
  call->request = MPI_REQUEST_NULL;
  call->root = draw(1000) % call->team.size;
  call->seed = draw(1 << 30);
  call->in_place = draw(3) == 0 && (call->kind != REDUCE || call->team.me == call->root);
  draw_counts(call, most);
  MPI_Aint lower;
  MPI_Type_get_extent(call->element->type, &lower, &call->extent);
  call->out = blank((call->total + 1) * call->extent);
  call->in = call->in_place ? call->out : blank((call->total + 1) * call->extent);
  for (int i = 0; i < call->total; ++i) {
    store(call->element, call->out + i * call->extent, contribution(call, call->team.me, i));
  }
  call->placed_out = place(call->out, (call->total + 1) * call->extent);
  call->placed_in = call->in_place ? call->placed_out : place(call->in, (call->total + 1) * call->extent);
}

static void describe(const struct Call* call) {
  note("kind %d, op %d on %d of %s, member %d of %d, root %d, in place %d", call->kind, call->op, call->total,
       call->element->name, call->team.me, call->team.size, call->root, call->in_place);
}

static void start(struct Call* call, MPI_Datatype type, MPI_Op op) {
  describe(call);
  MPI_Request* request = draw(2) == 0 ? &call->request : NULL;
  const void* out = call->in_place ? MPI_IN_PLACE : call->placed_out;
  void* in = call->count == 0 && !call->in_place && draw_own(2) == 0 ? NULL : call->placed_in;
  MPI_Comm comm = call->team.comm;
  if (call->total == 0 && draw_own(2) == 0) type = MPI_DATATYPE_NULL;
  switch (call->kind) {
    case REDUCE:
      EITHER(request, MPI_Reduce, MPI_Ireduce, out, in, call->total, type, op, call->root, comm);
      break;
    case ALLREDUCE:
      EITHER(request, MPI_Allreduce, MPI_Iallreduce, out, in, call->total, type, op, comm);
      break;
    case REDUCE_SCATTER:
      EITHER(request, MPI_Reduce_scatter, MPI_Ireduce_scatter, out, in, call->counts, type, op, comm);
      break;
    case REDUCE_SCATTER_BLOCK:
      EITHER(request, MPI_Reduce_scatter_block, MPI_Ireduce_scatter_block, out, in, call->count, type, op, comm);
      break;
    case SCAN:
      EITHER(request, MPI_Scan, MPI_Iscan, out, in, call->total, type, op, comm);
      break;
    default:
      EITHER(request, MPI_Exscan, MPI_Iexscan, out, in, call->total, type, op, comm);
  }
}

static void finish(struct Call* call) {
  describe(call);
  if (call->request != MPI_REQUEST_NULL) complete(draw_own(WAYS), &call->request, MPI_STATUS_IGNORE);
  fetch(call->out, call->placed_out, (call->total + 1) * call->extent);
  fetch(call->in, call->placed_in, (call->total + 1) * call->extent);
  for (int i = 0; i < call->count; ++i) {
    struct Value value = contribution(call, 0, call->first + i);
    for (int member = 1; member < call->members; ++member) {
      value = combine(call->element, call->op, value, contribution(call, member, call->first + i));
    }
    CHECK(take(call->element, call->in + i * call->extent, value));
  }
  const MPI_Aint end = call->total * call->extent;
  CHECK(is_blank(call->in, call->in_place ? call->count * call->extent : end));
  CHECK(is_blank(call->in + end, call->extent));
  for (int i = 0; !call->in_place && i < call->total; ++i) {
    CHECK(take(call->element, call->out + i * call->extent, contribution(call, call->team.me, i)));
  }
}

static void play_predefined(struct Team team, const struct Element* element, int most) {
  MPI_Op ops[] = {MPI_SUM,  MPI_PROD, MPI_MIN, MPI_MAX,  MPI_LAND,   MPI_LOR,
                  MPI_LXOR, MPI_BAND, MPI_BOR, MPI_BXOR, MPI_MINLOC, MPI_MAXLOC};
  struct Call calls[OPS];
  int count = 0;
  for (enum Op op = SUM; op <= MAXLOC; ++op) {
    if ((element->ops >> op & 1) == 0) continue;
    struct Call* call = &calls[count++];
    *call = (struct Call){.kind = draw(KINDS), .team = team, .element = element, .op = op};
    draw_call(call, most);
    start(call, element->type, ops[op]);
  }
  while (count > 0) finish(&calls[--count]);
  release_placed();
  release_buffers();
}

// The values include those that overflow 8 and 16 bits, and unsigned ones with their top bit set.
FAIRLEAD_CASE(every_operation_on_every_type) {
  start_draws();
  struct Element elements[MOST_ELEMENTS];
  const int count = list_elements(elements);
  for (int i = 0; i < count; ++i) play_predefined(team_of(WORLD), &elements[i], 3000);
}

FAIRLEAD_CASE(random_reductions) {
  struct Element elements[MOST_ELEMENTS];
  const int count = list_elements(elements);
  for (int round = 2 * start_draws(); round > 0; --round) {
    struct Team team = draw_team();
    play_predefined(team, &elements[draw(count)], 40000);
    MPI_Comm_free(&team.comm);
  }
}

/// Two unsigned ints, side by side or backwards among gaps.
static struct Element pair_element(bool has_gaps) {
  const int offsets[2][2] = {{0, 1}, {3, 1}};
  const int* at = offsets[has_gaps];
  return (struct Element){
      has_gaps ? "pairs with gaps" : "pairs", (MPI_Datatype)0, 0, {UNSIGNED, 4, 4 * at[0]}, {UNSIGNED, 4, 4 * at[1]}};
}

static MPI_Datatype type_of_pair(const struct Element* pair) {
  const MPI_Aint offsets[] = {pair->first.offset, pair->second.offset};
  MPI_Datatype plain;
  MPI_Datatype type;
  MPI_Type_create_hindexed_block(2, 1, offsets, MPI_UNSIGNED, &plain);
  MPI_Type_create_resized(plain, 0, offsets[0] == 0 ? 8 : 20, &type);
  MPI_Type_free(&plain);
  MPI_Type_commit(&type);
  return type;
}

static void apply(enum Op op, const unsigned char* in, unsigned char* inout, int count, MPI_Datatype type) {
  MPI_Aint lower;
  MPI_Aint extent;
  MPI_Type_get_extent(type, &lower, &extent);
  CHECK(extent == 8 || extent == 20);
  const struct Element pair = pair_element(extent != 8);
  for (MPI_Aint at = 0; at < count * extent; at += extent) {
    store(&pair, inout + at, combine(&pair, op, load(&pair, in + at), load(&pair, inout + at)));
  }
}

// NOLINTBEGIN(readability-non-const-parameter): MPI_User_function has no const.
static void compose(void* in, void* inout, int* count, MPI_Datatype* type) { apply(COMPOSE, in, inout, *count, *type); }
static void add(void* in, void* inout, int* count, MPI_Datatype* type) { apply(ADD, in, inout, *count, *type); }
// NOLINTEND(readability-non-const-parameter)

// Each operation and datatype is freed as soon as its call has started, so that the next may get the same handle.
FAIRLEAD_CASE(random_user_operations) {
  for (int round = 2 * start_draws(); round > 0; --round) {
    struct Team team = draw_team();
    struct Call calls[KINDS];
    struct Element pairs[KINDS];
    for (enum Kind kind = REDUCE; kind < KINDS; ++kind) {
      const bool commutes = draw(3) == 0;
      pairs[kind] = pair_element(draw(2) == 0);
      pairs[kind].type = type_of_pair(&pairs[kind]);
      calls[kind] = (struct Call){.kind = kind, .team = team, .element = &pairs[kind], .op = commutes ? ADD : COMPOSE};
      draw_call(&calls[kind], 20000);
      MPI_Op op;
      MPI_Op_create(commutes ? add : compose, commutes, &op);
      start(&calls[kind], pairs[kind].type, op);
      MPI_Op_free(&op);
      MPI_Type_free(&pairs[kind].type);
      CHECK(op == MPI_OP_NULL && pairs[kind].type == MPI_DATATYPE_NULL);
    }
    for (int i = KINDS; i > 0; --i) finish(&calls[i - 1]);
    MPI_Comm_free(&team.comm);
    release_placed();
    release_buffers();
  }
}

FAIRLEAD_CASE(all_ranks_agree_on_an_extreme_with_nan) {
  double values[MOST_RANKS];
  double extremes[2][MOST_RANKS];
  for (int i = 0; i < ranks; ++i) values[i] = i == rank ? (double)NAN : rank;
  MPI_Allreduce(values, extremes[0], ranks, MPI_DOUBLE, MPI_MAX, WORLD);
  MPI_Allreduce(values, extremes[1], ranks, MPI_DOUBLE, MPI_MIN, WORLD);
  for (int i = 0; i < ranks; ++i) CHECK(isnan(extremes[0][i]) && isnan(extremes[1][i]));
}

CASE(what_only_the_host_defines_still_works) {
#ifdef MPICH
  const MPI_Aint is_last = rank == ranks - 1;
  MPI_Aint any[2] = {0};
  MPI_Request request;
  MPI_Allreduce(&is_last, &any[0], 1, MPI_AINT, MPI_LOR, WORLD);
  MPI_Iallreduce(&is_last, &any[1], 1, MPI_AINT, MPI_LOR, WORLD, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  CHECK(any[0] != 0 && any[1] != 0);
#else
  const unsigned char one = 1;
  unsigned char sums[2] = {0};
  MPI_Request request;
  MPI_Allreduce(&one, &sums[0], 1, MPI_BYTE, MPI_SUM, WORLD);
  MPI_Iallreduce(&one, &sums[1], 1, MPI_BYTE, MPI_SUM, WORLD, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  CHECK(sums[0] == ranks && sums[1] == ranks);
#endif
}
