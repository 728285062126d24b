// The program's own code calls MPI from inside a reduction, with MPI_THREAD_MULTIPLE.
#include "harness.h"

void start_mpi(void) {
  int level;
  MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &level);
}

static MPI_Datatype two_ints(void) {
  MPI_Datatype type;
  MPI_Type_contiguous(2, MPI_INT, &type);
  MPI_Type_commit(&type);
  return type;
}

// A function that takes its datatype apart has to free the parts.
// NOLINTNEXTLINE(readability-non-const-parameter): MPI_User_function has no const.
static void add(void* in, void* inout, int* count, MPI_Datatype* type) {
  MPI_Datatype part;
  MPI_Type_contiguous(1, *type, &part);
  MPI_Type_free(&part);
  for (int i = 0; i < 2 * *count; ++i) ((int*)inout)[i] += ((const int*)in)[i];
}

CASE(a_function_frees_a_datatype) {
  MPI_Op op;
  MPI_Op_create(add, 1, &op);
  MPI_Datatype type = two_ints();
  int values[] = {1, 2};
  MPI_Allreduce(MPI_IN_PLACE, values, 1, type, op, WORLD);
  CHECK(values[0] == ranks && values[1] == 2 * ranks);
  MPI_Type_free(&type);
  MPI_Op_free(&op);
}

static int count_by_message(MPI_Datatype type, int key, void* counter, void* state) {
  (void)type, (void)key, (void)state;
  const int more = *(int*)counter + 1;
  return MPI_Sendrecv(&more, 1, MPI_INT, 0, 0, counter, 1, MPI_INT, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);
}

FAIRLEAD_CASE(a_datatype_freed_early_has_a_destructor_that_communicates) {
  int key;
  int destroyed = 0;
  MPI_Op op;
  MPI_Op_create(add, 1, &op);
  MPI_Datatype type = two_ints();
  MPI_Type_create_keyval(MPI_TYPE_NULL_COPY_FN, count_by_message, &key, NULL);
  MPI_Type_set_attr(type, key, &destroyed);
  int values[] = {1, 2};
  MPI_Request request;
  MPI_Iallreduce(MPI_IN_PLACE, values, 1, type, op, WORLD, &request);
  MPI_Type_free(&type);
  MPI_Op_free(&op);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  CHECK(values[0] == ranks && values[1] == 2 * ranks);
  CHECK_EQ(destroyed, 1);
}
