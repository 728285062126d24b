// What MPI 4 added, with device pointers. The large-count forms share their code with the usual ones, apart from the
// lists of counts, so a few stand for all.
#include "twice.h"

#if HAS_MPI_4

enum { COUNT = 500, MOST = 4 };

static void exchange(const struct Pair* pair) {
  MPI_Comm comms[] = {WORLD, even_to_odd()};
  for (int i = 0; i < 2 && rank < 2; ++i) {
    const int peer = i == 0 ? 1 - rank : 0;
    MPI_Request request;
    CALL(MPI_Isendrecv, pair->out, COUNT, MPI_DOUBLE, peer, 0, pair->in, COUNT, MPI_DOUBLE, peer, 0, comms[i],
         &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    look_at_in(pair);
    CALL(MPI_Isendrecv_replace, pair->in, COUNT, MPI_DOUBLE, peer, 0, peer, 0, comms[i], &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    look_at_in(pair);
  }
  MPI_Comm_free(&comms[1]);
}

CASE(nonblocking_exchanges) { twice(exchange); }

CASE(partitions_and_attached_buffers_refuse_device_memory) {
  void* device = place_in(DEVICE, blank(64), 64);
  MPI_Request request;
  MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
  CALL_FOR(MPI_ERR_BUFFER, MPI_Psend_init, device, 2, 1, MPI_INT, next, 0, WORLD, MPI_INFO_NULL, &request);
  CALL_FOR(MPI_ERR_BUFFER, MPI_Precv_init, device, 2, 1, MPI_INT, previous, 0, WORLD, MPI_INFO_NULL, &request);
#ifdef MPI_BUFFER_AUTOMATIC
  CALL_FOR(MPI_ERR_BUFFER, MPI_Comm_attach_buffer, WORLD, device, 64);
#endif
  MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_ARE_FATAL);
  release_placed();
}

#if MPI_VERSION >= 4
static void use_large_counts(const struct Pair* pair) {
  const MPI_Count counts[MOST] = {COUNT, COUNT, COUNT, COUNT};
  const MPI_Aint places[MOST] = {2 * COUNT + 5, 1, 3 * COUNT + 9, COUNT + 2};
  MPI_Comm inter = even_to_odd();
  MPI_Alltoallv_c(pair->out, counts, places, MPI_DOUBLE, pair->in, counts, places, MPI_DOUBLE, inter);
  look_at_in(pair);
  MPI_Reduce_scatter_c(pair->out, pair->in, counts, MPI_DOUBLE, MPI_SUM, WORLD);
  look_at_in(pair);
  MPI_Count position = 24;
  MPI_Pack_c(pair->out, COUNT, MPI_DOUBLE, pair->in, BYTES, &position, WORLD);
  MPI_Comm_free(&inter);
}

CASE(large_count_forms) { twice(use_large_counts); }
#endif

#endif
