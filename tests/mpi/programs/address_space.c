// Buffers that are remapped, end at a page's edge, or live through a fork. Two ranks.
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "harness.h"

static unsigned char* map_at(void* address, size_t bytes) {
  const int flags = MAP_PRIVATE | MAP_ANONYMOUS | (address == NULL ? 0 : MAP_FIXED);
  unsigned char* mapping = mmap(address, bytes, PROT_READ | PROT_WRITE, flags, -1, 0);
  CHECK(mapping != MAP_FAILED);
  return mapping;
}

static void swap(const void* out, void* in, int bytes, unsigned seed) {
  MPI_Sendrecv(out, bytes, MPI_BYTE, next, 0, in, bytes, MPI_BYTE, previous, 0, WORLD, MPI_STATUS_IGNORE);
  CHECK(has_pattern(in, bytes, seed));
}

CASE(new_pages_at_the_same_address_are_what_is_sent) {
  unsigned char *out = NULL, *in = NULL;
  for (int round = 0; round < 20; ++round) {
    out = map_at(out, LARGE);
    in = map_at(in, LARGE);
    fill(out, LARGE, round);
    swap(out, in, LARGE, round);
  }
  munmap(out, LARGE);
  munmap(in, LARGE);
}

CASE(nothing_is_touched_past_either_end_of_a_buffer) {
  enum { ROOM = 2 * MIB };
  unsigned char* mapping = map_at(NULL, 5 * ROOM);
  unsigned char *out = mapping + ROOM, *in = mapping + 3 * ROOM;
  for (int i = 0; i < 5; i += 2) CHECK_EQ(mprotect(mapping + i * ROOM, ROOM, PROT_NONE), 0);
  FOR_EACH_SIZE(bytes) {
    for (int at_end = 0; at_end < 2; ++at_end) {
      const int offset = at_end ? ROOM - bytes : 0;
      mprotect(out, ROOM, PROT_READ | PROT_WRITE);
      fill(out + offset, bytes, bytes);
      mprotect(out, ROOM, PROT_READ);
      swap(out + offset, in + offset, bytes, bytes);
    }
  }
  munmap(mapping, 5 * ROOM);
}

// The child leaves through exit(), which runs the library's destructors.
CASE(a_forked_child_disturbs_no_transfer) {
  MPI_Request requests[2];
  int status;
  unsigned char *out = patterned(LARGE, 1), *in = blank(LARGE);
  swap(out, in, LARGE, 1);
  fill(out, LARGE, 2);
  MPI_Irecv(in, LARGE, MPI_BYTE, previous, 0, WORLD, &requests[0]);
  MPI_Isend(out, LARGE, MPI_BYTE, next, 0, WORLD, &requests[1]);
  const pid_t child = fork();
  if (child == 0) {
    memset(out, 0, LARGE);
    exit(0);
  }
  CHECK(waitpid(child, &status, 0) == child && status == 0);
  MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
  CHECK(has_pattern(in, LARGE, 2));
  fill(out, LARGE, 3);
  swap(out, in, LARGE, 3);
}

CASE(a_shell_command_runs_between_messages) {
  CHECK_EQ(WEXITSTATUS(system("exit 7")), 7);
  ring_of_all_sizes(WORLD);
}
