// Messages past 2 GiB, with counts that fit an int. Two ranks, of which only the receiver needs the memory.
#include <sys/mman.h>

#include "harness.h"

enum { WORDS = (1 << 28) + (1 << 20), MARK_EVERY = 65521, RUN = 1 << 17 };
static const size_t total_bytes = WORDS * sizeof(uint64_t);

// One mapping serves all cases, as touching fresh pages is what takes the time.
static uint64_t* words(void) {
  static uint64_t* mapping;
  if (mapping == NULL) {
    mapping = mmap(NULL, total_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    CHECK(mapping != MAP_FAILED);
    madvise(mapping, total_bytes, rank == 0 ? MADV_NOHUGEPAGE : MADV_HUGEPAGE);
  }
  return mapping;
}

static void receive_all(int count, MPI_Datatype type) {
  MPI_Status status;
  MPI_Count elements;
  int received;
  uint64_t* in = words();
  for (size_t i = 0; i < WORDS; i += 499) in[i] = UINT64_MAX;
  MPI_Probe(0, 0, WORLD, &status);
  CHECK_EQ(bytes_in(&status), total_bytes);
  MPI_Recv(in, count, type, 0, 0, WORLD, &status);
  MPI_Get_count(&status, type, &received);
  CHECK_EQ(received, count);
  MPI_Get_count(&status, MPI_BYTE, &received);
  CHECK_EQ(received, MPI_UNDEFINED);
  MPI_Get_elements_x(&status, type, &elements);
  CHECK_EQ(elements, WORDS);
}

CASE(contiguous) {
  uint64_t* buffer = words();
  if (rank == 0) {
    for (size_t i = 0; i < WORDS; i += MARK_EVERY) buffer[i] = i + 1;
    MPI_Send(buffer, WORDS, MPI_UINT64_T, 1, 0, WORLD);
    return;
  }
  receive_all(WORDS, MPI_UINT64_T);
  uint64_t stray = 0;
  for (size_t i = 0; i < WORDS; i += MARK_EVERY) buffer[i] ^= i + 1;
  for (size_t i = 0; i < WORDS; ++i) stray |= buffer[i];
  CHECK_EQ(stray, 0);
}

// The sender slides one run along a small buffer; the receiver's single element lays the runs out backwards.
CASE(one_element_of_a_derived_type) {
  MPI_Datatype type;
  uint64_t* buffer = words();
  MPI_Type_vector(WORDS / RUN, RUN, rank == 0 ? 1 : -RUN, MPI_UINT64_T, &type);
  MPI_Type_commit(&type);
  if (rank == 0) {
    for (size_t i = 0; i < RUN + WORDS / RUN; ++i) buffer[i] = i;
    MPI_Send(buffer, 1, type, 1, 0, WORLD);
  } else {
    MPI_Status status;
    uint64_t stray = 0;
    MPI_Recv(buffer + WORDS - RUN, 1, type, 0, 0, WORLD, &status);
    CHECK_EQ(bytes_in(&status), total_bytes);
    for (size_t i = 0; i < WORDS; ++i) stray |= buffer[i] ^ (WORDS / RUN - 1 - i / RUN + i % RUN);
    CHECK_EQ(stray, 0);
  }
  MPI_Type_free(&type);
}
