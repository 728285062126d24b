// MPI-IO sends messages of its own through MPI's entry points, which must not mix with the program's.
// Two ranks or more.
#include "harness.h"

enum { BLOCK = 1000, BLOCKS = 200, BYTES = BLOCK * BLOCKS };

// The ranks' blocks alternate, so that collective calls have to exchange data.
static MPI_File open_interleaved(void) {
  MPI_File file;
  MPI_Datatype block, view;
  MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
  MPI_File_open(WORLD, "io.data", MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL, &file);
  MPI_Type_contiguous(BLOCK, MPI_BYTE, &block);
  MPI_Type_create_resized(block, 0, BLOCK * ranks, &view);
  MPI_Type_commit(&view);
  MPI_File_set_view(file, BLOCK * rank, MPI_BYTE, view, "native", MPI_INFO_NULL);
  MPI_Type_free(&view);
  MPI_Type_free(&block);
  return file;
}

CASE(collective_io_passes_a_wildcard_receive) {
  MPI_Request receive;
  int value = -1;
  unsigned char* in = blank(BYTES);
  MPI_Irecv(&value, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &receive);
  MPI_File file = open_interleaved();
  MPI_File_write_at_all(file, 0, patterned(BYTES, rank), BYTES, MPI_BYTE, MPI_STATUS_IGNORE);
  MPI_File_read_at_all_begin(file, 0, in, BYTES, MPI_BYTE);
  MPI_File_read_at_all_end(file, in, MPI_STATUS_IGNORE);
  MPI_File_close(&file);
  CHECK(has_pattern(in, BYTES, rank));
  MPI_Send(&rank, 1, MPI_INT, next, 0, WORLD);
  MPI_Wait(&receive, MPI_STATUS_IGNORE);
  CHECK_EQ(value, previous);
}

typedef int Write(MPI_File, MPI_Offset, const void*, int, MPI_Datatype, MPI_Request*);
typedef int Read(MPI_File, MPI_Offset, void*, int, MPI_Datatype, MPI_Request*);

static void complete_in_every_way(Write* start_write, Read* start_read) {
  MPI_File file = open_interleaved();
  for (enum Way way = 0; way < WAYS; ++way) {
    note("way %d", way);
    MPI_Request request;
    unsigned char* in = blank(BYTES);
    start_write(file, 0, patterned(BYTES, rank + way), BYTES, MPI_BYTE, &request);
    complete(way, &request, MPI_STATUS_IGNORE);
    MPI_Barrier(WORLD);
    start_read(file, 0, in, BYTES, MPI_BYTE, &request);
    complete(way, &request, MPI_STATUS_IGNORE);
    CHECK(has_pattern(in, BYTES, rank + way));
    MPI_Barrier(WORLD);
  }
  MPI_File_close(&file);
}

CASE(nonblocking_independent_io) { complete_in_every_way(MPI_File_iwrite_at, MPI_File_iread_at); }

// These two are apart, as some builds of ROMIO crash on them.
NAMED_CASE(nonblocking_collective_io) { complete_in_every_way(MPI_File_iwrite_at_all, MPI_File_iread_at_all); }

NAMED_CASE(nonblocking_collective_io_overlaps_messages) {
  MPI_Request requests[3];
  unsigned char *message = blank(LARGE), *in = blank(BYTES);
  MPI_File file = open_interleaved();
  MPI_Irecv(message, LARGE, MPI_BYTE, MPI_ANY_SOURCE, 0, WORLD, &requests[0]);
  MPI_File_iwrite_all(file, patterned(BYTES, rank), BYTES, MPI_BYTE, &requests[1]);
  ring_of_all_sizes(WORLD);
  MPI_Isend(patterned(LARGE, rank), LARGE, MPI_BYTE, next, 0, WORLD, &requests[2]);
  MPI_Waitall(3, requests, MPI_STATUSES_IGNORE);
  MPI_Barrier(WORLD);
  MPI_File_read_at(file, 0, in, BYTES, MPI_BYTE, MPI_STATUS_IGNORE);
  MPI_File_close(&file);
  CHECK(has_pattern(message, LARGE, previous) && has_pattern(in, BYTES, rank));
}

CASE(ordered_writes_follow_rank_order) {
  MPI_File file;
  int in = -1;
  MPI_File_open(WORLD, "ordered.data", MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL,
                &file);
  CHECK_EQ(MPI_File_write_ordered(file, &rank, 1, MPI_INT, MPI_STATUS_IGNORE), MPI_SUCCESS);
  MPI_File_sync(file);
  MPI_Barrier(WORLD);
  MPI_File_read_at_all(file, next * (MPI_Offset)sizeof in, &in, 1, MPI_INT, MPI_STATUS_IGNORE);
  CHECK_EQ(in, next);
  MPI_File_close(&file);
}
