// Starts MPI and exchanges messages round a ring, for scale.py. It prints the system's monotonic time at which the last
// rank had heard from both its neighbours, and the bytes in use at the end in each file system that is named.
#include <mpi.h>
#include <stdio.h>
#include <sys/statvfs.h>
#include <time.h>

enum { LARGEST = 1 << 20 };

static void exchange(int bytes) {
  static char out[LARGEST], in[LARGEST];
  int rank, ranks;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  const int sides[] = {(rank + 1) % ranks, (rank + ranks - 1) % ranks};
  for (int side = 0; side < 2; ++side) {
    MPI_Sendrecv(out, bytes, MPI_BYTE, sides[side], 0, in, bytes, MPI_BYTE, sides[1 - side], 0, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);
  }
}

int main(int argc, char** argv) {
  int rank;
  MPI_Init(NULL, NULL);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  exchange(8);
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  double ready = (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
  MPI_Allreduce(MPI_IN_PLACE, &ready, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
  if (rank == 0) printf("%.6f\n", ready);

  for (int bytes = 16; bytes <= LARGEST; bytes *= 4) exchange(bytes);
  MPI_Barrier(MPI_COMM_WORLD);
  for (int i = 1; rank == 0 && i < argc; ++i) {
    struct statvfs space;
    if (statvfs(argv[i], &space) != 0) {
      perror(argv[i]);
      MPI_Abort(MPI_COMM_WORLD, 1);
    }
    printf("%llu\n", (unsigned long long)(space.f_blocks - space.f_bfree) * space.f_frsize);
  }
  MPI_Barrier(MPI_COMM_WORLD);
  return MPI_Finalize();
}
