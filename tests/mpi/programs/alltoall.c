// Every rank sends to every other at once. Any number of ranks.
#include <stdio.h>

#include "harness.h"

CASE(blocks_of_each_kind_reach_every_rank) {
  const int block_sizes[] = {8, 1000, 8 * KIB, 70000};
  long long payload = 0;
  for (int i = 0; i < LENGTH(block_sizes); ++i) {
    const size_t bytes = block_sizes[i];
    unsigned char *out = blank(bytes * ranks), *in = blank(bytes * ranks);
    for (int to = 0; to < ranks; ++to) fill(out + to * bytes, bytes, rank * ranks + to);
    MPI_Alltoall(out, block_sizes[i], MPI_BYTE, in, block_sizes[i], MPI_BYTE, WORLD);
    for (int from = 0; from < ranks; ++from) CHECK(has_pattern(in + from * bytes, bytes, from * ranks + rank));
    release_buffers();
    payload += (long long)block_sizes[i] * ranks * (ranks - 1);
  }
  if (rank == 0) printf("payload %lld\n", payload);
}
