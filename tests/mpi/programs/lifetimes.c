// Objects that are freed while in use, with their handles reused at once. Two ranks.
#include "harness.h"

static void check_every_other(const unsigned char* in, int bytes) {
  for (int i = 0; i < 2 * bytes; ++i) CHECK_EQ(in[i], i % 2 ? BLANK : pattern_at(i, 1));
}

CASE(a_datatype_is_freed_under_a_transfer) {
  for (int persistent = 0; persistent < 2; ++persistent) {
    FOR_EACH_SIZE(bytes) {
      MPI_Request requests[2];
      MPI_Datatype type = every_other_byte(bytes);
      unsigned char* in = blank(2 * bytes);
      (persistent ? MPI_Recv_init : MPI_Irecv)(in, 1, type, previous, 0, WORLD, &requests[0]);
      (persistent ? MPI_Send_init : MPI_Isend)(patterned(2 * bytes, 1), 1, type, next, 0, WORLD, &requests[1]);
      MPI_Type_free(&type);
      MPI_Datatype usurper = every_other_byte(3);
      if (persistent) MPI_Startall(2, requests);
      MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
      check_every_other(in, bytes);
      for (int i = 0; persistent && i < 2; ++i) MPI_Request_free(&requests[i]);
      MPI_Type_free(&usurper);
    }
  }
}

CASE(a_reused_datatype_handle_means_the_new_type) {
  const unsigned char* out = patterned(1000, 1);
  for (int stride = 1; stride < 100; ++stride) {
    MPI_Datatype inner, type;
    unsigned char in[8];
    MPI_Type_vector(8, 1, stride, MPI_BYTE, &inner);
    MPI_Type_dup(inner, &type);
    MPI_Type_free(&inner);
    MPI_Type_commit(&type);
    MPI_Sendrecv(out, 1, type, next, 0, in, 8, MPI_BYTE, previous, 0, WORLD, MPI_STATUS_IGNORE);
    for (int i = 0; i < 8; ++i) CHECK_EQ(in[i], out[i * stride]);
    MPI_Type_free(&type);
  }
}

CASE(a_communicator_is_freed_under_a_transfer) {
  for (int persistent = 0; persistent < 2; ++persistent) {
    FOR_EACH_SIZE(bytes) {
      MPI_Comm reversed, usurper;
      MPI_Request requests[2];
      MPI_Status statuses[2];
      unsigned char* in = blank(bytes);
      MPI_Comm_split(WORLD, 0, -rank, &reversed);
      (persistent ? MPI_Recv_init : MPI_Irecv)(in, bytes, MPI_BYTE, MPI_ANY_SOURCE, 0, reversed, &requests[0]);
      (persistent ? MPI_Send_init : MPI_Isend)(patterned(bytes, 1), bytes, MPI_BYTE, rank, 0, reversed, &requests[1]);
      MPI_Comm_free(&reversed);
      MPI_Comm_dup(WORLD, &usurper);
      if (persistent) MPI_Startall(2, requests);
      int value = rank;
      MPI_Sendrecv_replace(&value, 1, MPI_INT, next, 0, MPI_ANY_SOURCE, 0, usurper, MPI_STATUS_IGNORE);
      CHECK_EQ(value, previous);
      MPI_Waitall(2, requests, statuses);
      CHECK_STATUS(statuses[0], rank, 0, bytes);
      CHECK(has_pattern(in, bytes, 1));
      for (int i = 0; persistent && i < 2; ++i) MPI_Request_free(&requests[i]);
      MPI_Comm_free(&usurper);
    }
  }
}

CASE(a_communicator_is_freed_under_a_probed_message) {
  MPI_Comm comm;
  MPI_Request send;
  MPI_Message message;
  MPI_Status status;
  unsigned char* in = blank(LARGE);
  MPI_Comm_dup(WORLD, &comm);
  MPI_Isend(patterned(LARGE, 1), LARGE, MPI_BYTE, next, 2, comm, &send);
  MPI_Mprobe(previous, 2, comm, &message, MPI_STATUS_IGNORE);
  MPI_Comm_free(&comm);
  MPI_Mrecv(in, LARGE, MPI_BYTE, &message, &status);
  CHECK_STATUS(status, previous, 2, LARGE);
  CHECK(has_pattern(in, LARGE, 1));
  MPI_Wait(&send, MPI_STATUS_IGNORE);
}

FAIRLEAD_CASE(a_freed_communicator_still_reports_errors_its_own_way) {
  enum { MORE_THAN_MPICH_HAS = 2100 };
  for (int round = 0; round < MORE_THAN_MPICH_HAS; ++round) {
    MPI_Comm comm;
    MPI_Request receive;
    MPI_Comm_dup(WORLD, &comm);
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    MPI_Irecv(blank(8), 4, MPI_BYTE, previous, 0, comm, &receive);
    send_pattern(8, 1, next, 0, comm);
    MPI_Comm_free(&comm);
    CHECK_CLASS(MPI_Wait(&receive, MPI_STATUS_IGNORE), MPI_ERR_TRUNCATE);
    release_buffers();
  }
}

CASE(a_freed_send_is_still_delivered) {
  for (int persistent = 0; persistent < 2; ++persistent) {
    FOR_EACH_SIZE(bytes) {
      MPI_Request send;
      (persistent ? MPI_Ssend_init : MPI_Isend)(patterned(bytes, bytes), bytes, MPI_BYTE, next, 0, WORLD, &send);
      if (persistent) MPI_Start(&send);
      MPI_Request_free(&send);
      CHECK(send == MPI_REQUEST_NULL);
    }
    FOR_EACH_SIZE(bytes) expect_pattern(bytes, bytes, previous, 0, WORLD);
  }
}

CASE(a_freed_receive_still_takes_its_message) {
  MPI_Request receive, send;
  unsigned char* in = blank(8);
  MPI_Irecv(in, 8, MPI_BYTE, previous, 0, WORLD, &receive);
  MPI_Request_free(&receive);
  MPI_Barrier(WORLD);
  MPI_Ssend(patterned(8, 1), 8, MPI_BYTE, next, 0, WORLD);
  MPI_Isend(patterned(8, 2), 8, MPI_BYTE, next, 0, WORLD, &send);
  expect_pattern(8, 2, previous, 0, WORLD);
  MPI_Wait(&send, MPI_STATUS_IGNORE);
  CHECK(has_pattern(in, 8, 1));
}

static void add(void* in, void* sum, int* count, MPI_Datatype* type) {
  (void)type;
  for (int i = 0; i < *count; ++i) ((int*)sum)[i] += ((int*)in)[i];
}

static void must_not_run(void* in, void* sum, int* count, MPI_Datatype* type) {
  (void)in, (void)sum, (void)count, (void)type;
  CHECK(false);
}

CASE(an_operation_is_freed_under_a_reduction) {
  MPI_Op op, usurper;
  MPI_Request request;
  int sum = rank + 1;
  MPI_Op_create(add, 1, &op);
  MPI_Iallreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, op, WORLD, &request);
  MPI_Op_free(&op);
  MPI_Op_create(must_not_run, 1, &usurper);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  CHECK_EQ(sum, ranks * (ranks + 1) / 2);
  MPI_Op_free(&usurper);
}

static MPI_Datatype column(int count, int stride) {
  MPI_Datatype type;
  MPI_Type_vector(count, 1, stride, MPI_BYTE, &type);
  return type;
}

static void expect_column(MPI_Datatype type, int count, int stride) {
  unsigned char* in = blank(count);
  MPI_Sendrecv(patterned((size_t)count * stride, 1), 1, type, next, 0, in, count, MPI_BYTE, previous, 0, WORLD,
               MPI_STATUS_IGNORE);
  for (int i = 0; i < count; ++i) CHECK_EQ(in[i], pattern_at((size_t)i * stride, 1));
  release_buffers();
}

CASE(vectors_that_are_made_again_and_again_keep_their_own_shapes) {
  enum { ALIVE = 5 };
  for (int round = 0; round < 600; ++round) {
    MPI_Datatype types[ALIVE];
    for (int i = 0; i < ALIVE; ++i) {
      types[i] = column(2 + round % 290, 2 + i / 2);
      CHECK(i == 0 || types[i] != types[i - 1]);
      MPI_Type_commit(&types[i]);
    }
    MPI_Type_free(&types[0]);
    CHECK(types[0] == MPI_DATATYPE_NULL);
    expect_column(types[1 + round % 4], 2 + round % 290, 2 + (1 + round % 4) / 2);
    for (int i = 1; i < ALIVE; ++i) MPI_Type_free(&types[i]);
  }
}

static int count_destruction(MPI_Datatype type, int key, void* count, void* state) {
  (void)type, (void)key, (void)state;
  ++*(int*)count;
  return MPI_SUCCESS;
}

CASE(a_vector_that_is_made_again_is_new) {
  int key, found, length, destructions = 0;
  char name[MPI_MAX_OBJECT_NAME];
  void* value;
  MPI_Type_create_keyval(MPI_TYPE_NULL_COPY_FN, count_destruction, &key, NULL);
  MPI_Datatype type = column(7, 3);
  MPI_Type_set_attr(type, key, &destructions);
  MPI_Type_free(&type);
  CHECK_EQ(destructions, 1);

  type = column(7, 3);
  MPI_Type_get_attr(type, key, &value, &found);
  CHECK(!found);
  MPI_Type_set_name(type, "named");
  MPI_Type_free(&type);

  type = column(7, 3);
  MPI_Type_get_name(type, name, &length);
  CHECK_EQ(length, 0);
  MPI_Type_commit(&type);
  expect_column(type, 7, 3);
  MPI_Type_free(&type);

  type = column(7, 3);
  MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
  CHECK_CLASS(MPI_Send(name, 1, type, next, 0, WORLD), MPI_ERR_TYPE);
  MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_ARE_FATAL);
  MPI_Type_free(&type);
  MPI_Type_free_keyval(&key);
}
