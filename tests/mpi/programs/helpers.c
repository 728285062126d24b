// Buffers, patterns and small exchanges for the test programs.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "harness.h"

enum { GUARD = 64 };

const int sizes[] = {0, 1, 8, 41, 99, 100, 1000, 4096, 8192, 8193, 16384, 40001, 65536, 65537, 300000, LARGE, -1};

struct Buffer {
  struct Buffer* older;
  _Alignas(16) unsigned char bytes[];
};
static struct Buffer* newest;

unsigned char* blank(size_t bytes) {
  struct Buffer* buffer = malloc(sizeof *buffer + bytes);
  CHECK(buffer != NULL);
  buffer->older = newest;
  newest = buffer;
  return memset(buffer->bytes, BLANK, bytes);
}

unsigned char* patterned(size_t bytes, unsigned seed) {
  unsigned char* buffer = blank(bytes);
  fill(buffer, bytes, seed);
  return buffer;
}

void release_buffers(void) {
  while (newest != NULL) {
    struct Buffer* older = newest->older;
    free(newest);
    newest = older;
  }
}

void fill(void* buffer, size_t bytes, unsigned seed) {
  for (size_t i = 0; i < bytes; ++i) ((unsigned char*)buffer)[i] = pattern_at(i, seed);
}

bool has_pattern(const void* buffer, size_t bytes, unsigned seed) {
  unsigned char difference = 0;
  for (size_t i = 0; i < bytes; ++i) difference |= ((const unsigned char*)buffer)[i] ^ pattern_at(i, seed);
  return difference == 0;
}

bool is_blank(const void* buffer, size_t bytes) {
  unsigned char difference = 0;
  for (size_t i = 0; i < bytes; ++i) difference |= ((const unsigned char*)buffer)[i] ^ BLANK;
  return difference == 0;
}

void send_pattern(int bytes, unsigned seed, int destination, int tag, MPI_Comm comm) {
  unsigned char* buffer = malloc(bytes + 1);
  CHECK(buffer != NULL);
  fill(buffer, bytes, seed);
  MPI_Send(buffer, bytes, MPI_BYTE, destination, tag, comm);
  free(buffer);
}

MPI_Status expect_pattern(int bytes, unsigned seed, int source, int tag, MPI_Comm comm) {
  MPI_Status status;
  unsigned char* buffer = malloc(bytes + GUARD);
  CHECK(buffer != NULL);
  memset(buffer, BLANK, bytes + GUARD);
  MPI_Recv(buffer, bytes + GUARD, MPI_BYTE, source, tag, comm, &status);
  CHECK_EQ(bytes_in(&status), bytes);
  CHECK(has_pattern(buffer, bytes, seed));
  CHECK(is_blank(buffer + bytes, GUARD));
  free(buffer);
  return status;
}

void ring_of_all_sizes(MPI_Comm comm) {
  int me, size;
  MPI_Comm_rank(comm, &me);
  MPI_Comm_size(comm, &size);
  const int from = (me + size - 1) % size;
  FOR_EACH_SIZE(bytes) {
    MPI_Request send;
    MPI_Isend(patterned(bytes, me + bytes), bytes, MPI_BYTE, (me + 1) % size, 77, comm, &send);
    CHECK_EQ(expect_pattern(bytes, from + bytes, MPI_ANY_SOURCE, 77, comm).MPI_SOURCE, from);
    MPI_Wait(&send, MPI_STATUS_IGNORE);
  }
}

static int try_once(enum Way way, MPI_Request* request, MPI_Status* status, int* done) {
  int index;
  *done = 1;
  switch (way) {
    case WAIT:
      return MPI_Wait(request, status);
    case TEST:
      return MPI_Test(request, done, status);
    case WAITANY:
      return MPI_Waitany(1, request, &index, status);
    case TESTANY:
      return MPI_Testany(1, request, &index, done, status);
    case WAITSOME:
      return MPI_Waitsome(1, request, done, &index, status);
    case TESTSOME:
      return MPI_Testsome(1, request, done, &index, status);
    case WAITALL:
      return MPI_Waitall(1, request, status);
    default:
      return MPI_Testall(1, request, done, status);
  }
}

int complete(enum Way way, MPI_Request* request, MPI_Status* status) {
  int done = 0, code = MPI_SUCCESS;
  while (!done && code == MPI_SUCCESS) code = try_once(way, request, status, &done);
  return code;
}

bool stays_pending(MPI_Request* request) {
  int done = 0;
  for (const double end = MPI_Wtime() + 0.003; !done && MPI_Wtime() < end;) MPI_Test(request, &done, MPI_STATUS_IGNORE);
  return !done;
}

MPI_Comm even_to_odd(void) {
  MPI_Comm half, inter;
  MPI_Comm_split(WORLD, rank % 2, rank, &half);
  MPI_Intercomm_create(half, 0, WORLD, 1 - rank % 2, 999, &inter);
  MPI_Comm_free(&half);
  return inter;
}

MPI_Datatype every_other_byte(int count) {
  MPI_Datatype type;
  MPI_Type_vector(count, 1, 2, MPI_BYTE, &type);
  MPI_Type_commit(&type);
  return type;
}

int class_of(int code) {
  int error_class;
  MPI_Error_class(code, &error_class);
  return error_class;
}

long long bytes_in(const MPI_Status* status) {
  MPI_Count bytes;
  MPI_Get_elements_x(status, MPI_BYTE, &bytes);
  return bytes;
}

bool was_cancelled(const MPI_Status* status) {
  int cancelled;
  MPI_Test_cancelled(status, &cancelled);
  return cancelled;
}

void sleep_ms(int milliseconds) { usleep(milliseconds * 1000); }

long long private_bytes(void) {
  char line[200];
  long long kib = -1;
  FILE* file = fopen("/proc/self/status", "r");
  CHECK(file != NULL);
  while (fgets(line, sizeof line, file) != NULL) {
    if (strncmp(line, "RssAnon:", 8) == 0) kib = strtoll(line + 8, NULL, 10);
  }
  fclose(file);
  CHECK(kib > 0);
  return kib * KIB;
}
