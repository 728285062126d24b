// What may still happen while a rank is in MPI_Finalize. Each case is the last of its job. Two ranks.
#include "harness.h"

static int destructors_due, destructors_run;
static unsigned char late[LARGE], attached[2 * LARGE];

static int on_finalize(MPI_Comm self, int key, void* place, void* state) {
  (void)key, (void)state;
  int finalized, sum = 1;
  MPI_Comm copy;
  MPI_Finalized(&finalized);
  CHECK(!finalized);
  CHECK_EQ((intptr_t)place, destructors_run++);
  ring_of_all_sizes(self);
  MPI_Comm_dup(WORLD, &copy);
  ring_of_all_sizes(copy);
  MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, copy);
  CHECK_EQ(sum, ranks);
  return MPI_Comm_free(&copy);
}

static void at_finalize(MPI_Comm_delete_attr_function* destructor, intptr_t place) {
  int key;
  MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, destructor, &key, NULL);
  MPI_Comm_set_attr(MPI_COMM_SELF, key, (void*)place);
  MPI_Comm_free_keyval(&key);
  ++destructors_due;
}

NAMED_CASE(destructors_on_self_communicate_in_reverse_order) {
  for (intptr_t place = 2; place >= 0; --place) at_finalize(on_finalize, place);
}

static int send_and_forget(MPI_Comm self, int key, void* value, void* state) {
  (void)self, (void)key, (void)value, (void)state;
  ++destructors_run;
  if (rank == 0) {
    MPI_Request send;
    fill(late, LARGE, 1);
    MPI_Buffer_attach(attached, sizeof attached);
    MPI_Bsend(late, LARGE, MPI_BYTE, 1, 0, WORLD);
    MPI_Isend(late, LARGE, MPI_BYTE, 1, 1, WORLD, &send);
    MPI_Request_free(&send);
  } else {
    sleep_ms(100);
    for (int tag = 0; tag < 2; ++tag) expect_pattern(LARGE, 1, 0, tag, WORLD);
  }
  return MPI_SUCCESS;
}

NAMED_CASE(buffered_and_freed_sends_are_delivered) { at_finalize(send_and_forget, 0); }

// As HDF5 does. MPICH has turned its locks off by now, so no thread of Fairlead's may be in it.
static int use_the_host(MPI_Comm self, int key, void* value, void* state) {
  (void)self, (void)key, (void)value, (void)state;
  ++destructors_run;
  MPI_Comm inter = even_to_odd();
  unsigned char *out = patterned(LARGE, 1), *in = blank(LARGE), *swapped = patterned(LARGE, 2);
  for (int round = 0; round < 50; ++round) {
    MPI_Request requests[2];
    MPI_Irecv(in, LARGE, MPI_BYTE, previous, 0, WORLD, &requests[0]);
    MPI_Isend(out, LARGE, MPI_BYTE, next, 0, WORLD, &requests[1]);
    for (int i = 0; i < 100; ++i) MPI_Sendrecv_replace(swapped, KIB, MPI_BYTE, 0, 0, 0, 0, inter, MPI_STATUS_IGNORE);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
  }
  CHECK(has_pattern(in, LARGE, 1) && has_pattern(swapped, LARGE, 2));
  return MPI_Comm_free(&inter);
}

NAMED_CASE(a_destructor_waits_in_the_host_beside_messages) { at_finalize(use_the_host, 0); }

static int fail_on_rank_0(MPI_Comm self, int key, void* value, void* state) {
  (void)self, (void)key, (void)value, (void)state;
  ++destructors_run;
  return rank == 0 ? MPI_ERR_OTHER : MPI_SUCCESS;
}

NAMED_CASE(a_destructor_fails_on_one_rank) { at_finalize(fail_on_rank_0, 0); }

void after_finalize(void) {
  int finalized;
  MPI_Finalized(&finalized);
  CHECK(finalized);
  CHECK_EQ(destructors_run, destructors_due);
}
