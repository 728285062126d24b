// Files, packing and one-sided calls with device pointers, and the question that programs ask first.
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

#include "twice.h"

enum { COUNT = 700, STRETCH = COUNT * sizeof(double) };

static void use_a_file(const struct Pair* pair) {
  MPI_Datatype type = spaced_double();
  MPI_File file;
  MPI_Request request;
  MPI_Status status;
  MPI_File_open(WORLD, "stretches", MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL, &file);
  const MPI_Offset mine = (MPI_Offset)rank * STRETCH;
#define OUT pair->out, COUNT, type
#define IN pair->in, COUNT, type
#define WAIT(call) (call, MPI_Wait(&request, &status))
#define REWIND() (MPI_File_seek(file, mine, MPI_SEEK_SET), MPI_File_seek_shared(file, 0, MPI_SEEK_SET))
#define THERE_AND_BACK(write, read) \
  (REWIND(), write, REWIND(), read, look_at_in(pair), change_out(pair), MPI_Barrier(WORLD))
  THERE_AND_BACK(CALL(MPI_File_write, file, OUT, &status), CALL(MPI_File_read, file, IN, &status));
  THERE_AND_BACK(CALL(MPI_File_write_all, file, OUT, &status), CALL(MPI_File_read_all, file, IN, &status));
  THERE_AND_BACK(CALL(MPI_File_write_ordered, file, OUT, &status), CALL(MPI_File_read_ordered, file, IN, &status));
  THERE_AND_BACK(CALL(MPI_File_write_at, file, mine, OUT, &status), CALL(MPI_File_read_at, file, mine, IN, &status));
  THERE_AND_BACK(CALL(MPI_File_write_at_all, file, mine, OUT, &status),
                 CALL(MPI_File_read_at_all, file, mine, IN, &status));
  THERE_AND_BACK(WAIT(CALL(MPI_File_iwrite, file, OUT, &request)), WAIT(CALL(MPI_File_iread, file, IN, &request)));
  THERE_AND_BACK(WAIT(CALL(MPI_File_iwrite_all, file, OUT, &request)),
                 WAIT(CALL(MPI_File_iread_all, file, IN, &request)));
  THERE_AND_BACK(WAIT(CALL(MPI_File_iwrite_at, file, mine, OUT, &request)),
                 WAIT(CALL(MPI_File_iread_at, file, mine, IN, &request)));
  THERE_AND_BACK(WAIT(CALL(MPI_File_iwrite_at_all, file, mine, OUT, &request)),
                 WAIT(CALL(MPI_File_iread_at_all, file, mine, IN, &request)));
#define SPLIT(name, buffer, ...) \
  (CALL(MPI_File_##name##_begin, file, __VA_ARGS__), CALL(MPI_File_##name##_end, file, pair->buffer, &status))
  THERE_AND_BACK(SPLIT(write_all, out, OUT), SPLIT(read_all, in, IN));
  THERE_AND_BACK(SPLIT(write_at_all, out, mine, OUT), SPLIT(read_at_all, in, mine, IN));
  THERE_AND_BACK(SPLIT(write_ordered, out, OUT), SPLIT(read_ordered, in, IN));
#define ALONE(call) (rank == 0 ? (void)(call) : (void)0)
  THERE_AND_BACK(ALONE(CALL(MPI_File_write_shared, file, OUT, &status)),
                 ALONE(CALL(MPI_File_read_shared, file, IN, &status)));
  THERE_AND_BACK(ALONE(WAIT(CALL(MPI_File_iwrite_shared, file, OUT, &request))),
                 ALONE(WAIT(CALL(MPI_File_iread_shared, file, IN, &request))));
  // The rest of the buffer stays as it is. With gaps in the type, MPICH 4.0 would not notice the end of the file.
  MPI_File_read_at(file, (MPI_Offset)ranks * STRETCH - 80, pair->in, COUNT, MPI_DOUBLE, &status);
  CHECK_EQ(bytes_in(&status), 80);
  MPI_File_close(&file);
  MPI_Barrier(WORLD);
  MPI_Type_free(&type);
}

CASE(every_way_to_write_and_read_a_file) { twice(use_a_file); }

#ifdef OPEN_MPI
enum { CAN_CONVERT_LATER = 1 };
#else
enum { CAN_CONVERT_LATER = 0 };  // MPICH 4.0 and 5.0 free their own buffer before a nonblocking read has filled it.
#endif

// Open MPI converts such data only in the call that frees the request.
static void read_in_another_representation(const struct Pair* pair) {
  char name[32];
  snprintf(name, sizeof name, "external-%d", rank);
  MPI_File file;
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_File_open(MPI_COMM_SELF, name, MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL, &file);
  MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "external32", MPI_INFO_NULL);
  for (int peeks = 0; peeks <= CAN_CONVERT_LATER; ++peeks) {
    MPI_File_write_at(file, 0, pair->out, COUNT, MPI_INT, MPI_STATUS_IGNORE);
    if (CAN_CONVERT_LATER)
      MPI_File_iread_at(file, 0, pair->in, COUNT, MPI_INT, &request);
    else
      MPI_File_read_at(file, 0, pair->in, COUNT, MPI_INT, MPI_STATUS_IGNORE);
    for (int ended = !peeks; !ended;) MPI_Request_get_status(request, &ended, MPI_STATUS_IGNORE);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    look_at_in(pair);
    change_out(pair);
  }
  MPI_File_close(&file);
}

CASE(a_file_in_another_representation) { twice(read_in_another_representation); }

static void work_alone(const struct Pair* pair) {
  MPI_Datatype type = spaced_double();
  int position = 3;
  MPI_Aint wide_position = 16;
  CALL(MPI_Pack, pair->out, COUNT, type, pair->in, BYTES, &position, WORLD);
  CALL(MPI_Pack, pair->out + 1, 5, MPI_DOUBLE, pair->in, position + 40, &position, WORLD);
  CHECK_EQ(position, 3 + STRETCH + 40);
  look_at_in(pair);
  position = 11;
  CALL(MPI_Unpack, pair->in, BYTES, &position, pair->out + 1, COUNT, type, WORLD);
  CALL(MPI_Pack_external, "external32", pair->out, COUNT, type, pair->in, BYTES, &wide_position);
  look_at_in(pair);
  wide_position = 24;
  CALL(MPI_Unpack_external, "external32", pair->in, BYTES, &wide_position, pair->out + 9001, COUNT - 1, type);
  CALL(MPI_Reduce_local, pair->out, pair->in + 9000, COUNT, MPI_DOUBLE, MPI_SUM);
  MPI_Type_free(&type);
}

CASE(packing_and_local_reductions) { twice(work_alone); }

enum { RECORD = 32 << 20 };

// NOLINTNEXTLINE(readability-non-const-parameter)
static void copy_whole_record(void* in, void* inout, int* count, MPI_Datatype* type) {
  (void)count, (void)type;
  memmove(inout, in, RECORD);
}

CASE(a_function_copies_whole_structs_of_which_the_type_lists_one_field) {
  MPI_Op op;
  MPI_Datatype field, type;
  MPI_Op_create(copy_whole_record, 1, &op);
  MPI_Type_create_hindexed_block(1, 1, (MPI_Aint[]){RECORD / 2}, MPI_BYTE, &field);
  MPI_Type_create_resized(field, 0, RECORD, &type);
  MPI_Type_commit(&type);
  unsigned char *offered = blank(RECORD), *kept = blank(RECORD);
  offered[RECORD / 2] = 7;
  void* on_device = place_in(DEVICE, kept, RECORD);
  MPI_Reduce_local(offered, on_device, 1, type, op);
  fetch(kept, on_device, RECORD);
  CHECK_EQ(kept[RECORD / 2], 7);
  MPI_Type_free(&type);
  MPI_Type_free(&field);
  MPI_Op_free(&op);
  release_placed();
}

#define REFUSED(...) CALL_FOR(MPI_ERR_BUFFER, __VA_ARGS__)

CASE(one_sided_calls_refuse_device_memory) {
  void* host = blank(64);
  void* device = place_in(DEVICE, host, 64);
  MPI_Win window;
  MPI_Request request;
  MPI_Win_create(blank(64), 64, 1, MPI_INFO_NULL, WORLD, &window);
  MPI_Win_set_errhandler(window, MPI_ERRORS_RETURN);
  MPI_Win_lock_all(0, window);
#define TARGET next, 0, 1, MPI_INT
  REFUSED(MPI_Put, device, 1, MPI_INT, TARGET, window);
  REFUSED(MPI_Get, device, 1, MPI_INT, TARGET, window);
  REFUSED(MPI_Accumulate, device, 1, MPI_INT, TARGET, MPI_SUM, window);
  REFUSED(MPI_Rput, device, 1, MPI_INT, TARGET, window, &request);
  REFUSED(MPI_Rget, device, 1, MPI_INT, TARGET, window, &request);
  REFUSED(MPI_Raccumulate, device, 1, MPI_INT, TARGET, MPI_SUM, window, &request);
  REFUSED(MPI_Get_accumulate, host, 1, MPI_INT, device, 1, MPI_INT, TARGET, MPI_SUM, window);
  REFUSED(MPI_Rget_accumulate, device, 1, MPI_INT, host, 1, MPI_INT, TARGET, MPI_SUM, window, &request);
  REFUSED(MPI_Fetch_and_op, host, device, MPI_INT, next, 0, MPI_SUM, window);
  REFUSED(MPI_Compare_and_swap, host, device, host, MPI_INT, next, 0, window);
  REFUSED(MPI_Win_attach, window, device, 64);
  MPI_Win_unlock_all(window);
  MPI_Win_free(&window);
  MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
  REFUSED(MPI_Win_create, device, 64, 1, MPI_INFO_NULL, WORLD, &window);
  REFUSED(MPI_Buffer_attach, device, 64);
  REFUSED(MPI_Free_mem, device);
  MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_ARE_FATAL);
  release_placed();
}

CASE(one_sided_calls_take_managed_memory) {
  int values[] = {-1, rank};
  int* managed = place_in(MANAGED, values, sizeof values);
  MPI_Win window;
  MPI_Win_create(managed, sizeof(int), 1, MPI_INFO_NULL, WORLD, &window);
  MPI_Win_fence(0, window);
  MPI_Put(managed + 1, 1, MPI_INT, next, 0, 1, MPI_INT, window);
  MPI_Win_fence(0, window);
  MPI_Win_free(&window);
  CHECK_EQ(managed[0], previous);
  release_placed();
}

NAMED_CASE(a_window_on_the_device) {
  MPI_Win window;
  MPI_Win_create(place_in(DEVICE, blank(64), 64), 64, 1, MPI_INFO_NULL, WORLD, &window);
  MPI_Win_free(&window);
}

static int answer_before_init;

void start_mpi(void) {
  answer_before_init = MPIX_Query_cuda_support();
  MPI_Init(NULL, NULL);
}

NAMED_CASE(ask_for_support) {
  int (*query)(void);
  *(void**)&query = dlsym(RTLD_DEFAULT, "MPIX_Query_cuda_support");
  if (rank == 0) printf("answers %d %d %d\n", answer_before_init, MPIX_Query_cuda_support(), query());
}
