// The program's own code calls MPI from inside a reduction, with MPI_THREAD_MULTIPLE.
#include <stddef.h>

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

typedef struct {
  char before[1 << 20];
  int value;
} Record;

// NOLINTNEXTLINE(readability-non-const-parameter)
static void keep_larger_record(void* in, void* inout, int* count, MPI_Datatype* type) {
  (void)type;
  const Record* offered = in;
  Record* kept = inout;
  for (int i = 0; i < *count; ++i) {
    if (offered[i].value > kept[i].value) kept[i] = offered[i];
  }
}

FAIRLEAD_CASE(a_function_copies_whole_structs_of_which_the_type_lists_the_last_field) {
  static Record record;
  MPI_Op op;
  MPI_Datatype field;
  MPI_Datatype type;
  MPI_Op_create(keep_larger_record, 1, &op);
  MPI_Type_create_hindexed_block(1, 1, (MPI_Aint[]){offsetof(Record, value)}, MPI_INT, &field);
  MPI_Type_create_resized(field, 0, sizeof(Record), &type);
  MPI_Type_commit(&type);
  record.value = ranks - rank;
  MPI_Allreduce(MPI_IN_PLACE, &record, 1, type, op, WORLD);
  CHECK_EQ(record.value, ranks);
  MPI_Type_free(&type);
  MPI_Type_free(&field);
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
