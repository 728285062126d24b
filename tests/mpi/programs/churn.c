// Very many short-lived objects and polls leave memory flat. Two ranks.
#include "harness.h"

#if defined(MPICH) && MPICH_NUMVERSION < 40100000
enum { HOSTS_LEAK_PER_DATATYPE = 64 };
#else
enum { HOSTS_LEAK_PER_DATATYPE = 0 };
#endif

static void check_flat(void (*step)(int), int steps, int hosts_leak_per_step) {
  for (int i = 0; i < steps / 10; ++i) step(i);
  const long long before = private_bytes();
  for (int i = steps / 10; i < steps; ++i) step(i);
  const long long growth = private_bytes() - before - (long long)(steps - steps / 10) * hosts_leak_per_step;
  note("grew by %lld bytes", growth);
  CHECK(growth < MIB);
}

static void use_a_communicator(int step) {
  MPI_Comm comm;
  int value = step + rank;
  MPI_Comm_dup(WORLD, &comm);
  MPI_Sendrecv_replace(&value, 1, MPI_INT, next, step % 30000, MPI_ANY_SOURCE, step % 30000, comm, MPI_STATUS_IGNORE);
  CHECK_EQ(value, step + previous);
  MPI_Comm_free(&comm);
}
CASE(a_hundred_thousand_communicators) { check_flat(use_a_communicator, 100000, 0); }

static void use_a_datatype(int step) {
  static int out[200];
  int in[2];
  const int stride = 1 + step % 199;
  MPI_Datatype type;
  out[stride] = step;
  MPI_Type_vector(2, 1, stride, MPI_INT, &type);
  MPI_Type_commit(&type);
  MPI_Sendrecv(out, 1, type, rank, 0, in, 2, MPI_INT, rank, 0, WORLD, MPI_STATUS_IGNORE);
  CHECK_EQ(in[1], step);
  MPI_Type_free(&type);
}
CASE(half_a_million_datatypes) { check_flat(use_a_datatype, 500000, HOSTS_LEAK_PER_DATATYPE); }

static void use_requests(int step) {
  MPI_Request send, receive;
  int in, index, done = 0;
  MPI_Irecv(&in, 1, MPI_INT, rank, step, WORLD, &receive);
  receive = MPI_Request_f2c(MPI_Request_c2f(receive));
  MPI_Isend(&rank, 1, MPI_INT, rank, step, WORLD, &send);
  MPI_Request_free(&send);
  while (!done) MPI_Testany(1, &receive, &index, &done, MPI_STATUS_IGNORE);
  CHECK_EQ(in, rank);
}
CASE(half_a_million_requests_each_with_its_own_tag) { check_flat(use_requests, 500000, 0); }

// Open MPI numbers the Fortran handles of its communicators densely, so a hidden one would leave a gap. MPICH has
// room for only 2,048, so it would run out.
CASE(the_host_spends_no_second_communicator_on_each) {
  enum { COUNT = 1100 };
  MPI_Comm comms[COUNT];
  for (int i = 0; i < COUNT; ++i) {
    MPI_Comm_dup(WORLD, &comms[i]);
    MPI_Sendrecv_replace(blank(8), 8, MPI_BYTE, next, 0, previous, 0, comms[i], MPI_STATUS_IGNORE);
  }
#ifdef OPEN_MPI
  CHECK(MPI_Comm_c2f(comms[COUNT - 1]) - MPI_Comm_c2f(comms[0]) < COUNT + 10);
#endif
  for (int i = 0; i < COUNT; ++i) MPI_Comm_free(&comms[i]);
}
