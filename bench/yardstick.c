/* A plain MPI program that times the traffic of simulation codes and checks what arrives.
 *
 * Senders rewrite their buffer before every message and receivers read all of it, as an
 * application does; that work is inside the timing, so no copy can hide in a warm cache.
 * Prints "case bytes microseconds": the median over batches of the slowest rank's time.
 *
 * Usage: yardstick [CASE[:BYTES]]...   (no argument: the whole table; needs an even rank count)
 */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { kWindow = 64, kDepth = 1024, kBatches = 9, kMaxBytes = 16 << 20 };
static const double kBatchSeconds = 0.008;

static int rank, ranks, peer;
static double *out, *in;
static MPI_Datatype column;

static void fill(double* buffer, long count, long stride, double value) {
  for (long i = 0; i < count; ++i) buffer[i * stride] = value;
}

static void expect(const double* buffer, long count, long stride, double value) {
  long wrong = 0;
  for (long i = 0; i < count; ++i) wrong += buffer[i * stride] != value;
  if (wrong == 0) return;
  fprintf(stderr, "yardstick: rank %d received %ld wrong values of %ld\n", rank, wrong, count);
  MPI_Abort(MPI_COMM_WORLD, 1);
}

/* Each case performs one operation on n doubles and returns how many units it counts as. */
static int pingpong(int n, double step) {
  for (int turn = 0; turn < 2; ++turn) {
    if ((rank & 1) == turn) {
      fill(out, n, 1, step + turn);
      MPI_Send(out, n, MPI_DOUBLE, peer, 0, MPI_COMM_WORLD);
    } else {
      MPI_Recv(in, n, MPI_DOUBLE, peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
      expect(in, n, 1, step + turn);
    }
  }
  return 2;
}

static int stream(int n, double step) {
  MPI_Request requests[kWindow];
  if (rank & 1) {
    for (int i = 0; i < kWindow; ++i) MPI_Irecv(in + (long)i * n, n, MPI_DOUBLE, peer, 0, MPI_COMM_WORLD, &requests[i]);
    MPI_Waitall(kWindow, requests, MPI_STATUSES_IGNORE);
    expect(in, (long)kWindow * n, 1, step);
    MPI_Send(NULL, 0, MPI_BYTE, peer, 1, MPI_COMM_WORLD);
  } else {
    fill(out, (long)kWindow * n, 1, step);
    for (int i = 0; i < kWindow; ++i)
      MPI_Isend(out + (long)i * n, n, MPI_DOUBLE, peer, 0, MPI_COMM_WORLD, &requests[i]);
    MPI_Waitall(kWindow, requests, MPI_STATUSES_IGNORE);
    MPI_Recv(NULL, 0, MPI_BYTE, peer, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  }
  return kWindow;
}

static int exchange(int n, double step, long stride) {
  const int left = (rank + ranks - 1) % ranks, right = (rank + 1) % ranks;
  const int count = stride == 1 ? n : 1;
  const MPI_Datatype type = stride == 1 ? MPI_DOUBLE : column;
  const long face = n * stride;
  MPI_Request requests[4];
  MPI_Irecv(in, count, type, left, 0, MPI_COMM_WORLD, &requests[0]);
  MPI_Irecv(in + face, count, type, right, 1, MPI_COMM_WORLD, &requests[1]);
  fill(out, 2L * n, stride, step + rank);
  MPI_Isend(out, count, type, right, 0, MPI_COMM_WORLD, &requests[2]);
  MPI_Isend(out + face, count, type, left, 1, MPI_COMM_WORLD, &requests[3]);
  MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
  expect(in, n, stride, step + left);
  expect(in + face, n, stride, step + right);
  return 1;
}

static int halo(int n, double step) { return exchange(n, step, 1); }
static int strided(int n, double step) { return exchange(n, step, 4); }

/* Many receives posted at once, matched in the reverse order. */
static int matching(int n, double step) {
  static MPI_Request requests[kDepth];
  for (int i = 0; i < kDepth; ++i) MPI_Irecv(in + (long)i * n, n, MPI_DOUBLE, peer, i, MPI_COMM_WORLD, &requests[i]);
  MPI_Barrier(MPI_COMM_WORLD);
  fill(out, n, 1, step);
  for (int i = kDepth - 1; i >= 0; --i) MPI_Send(out, n, MPI_DOUBLE, peer, i, MPI_COMM_WORLD);
  MPI_Waitall(kDepth, requests, MPI_STATUSES_IGNORE);
  expect(in, (long)kDepth * n, 1, step);
  return kDepth;
}

static int barrier(int n, double step) {
  (void)n, (void)step;
  MPI_Barrier(MPI_COMM_WORLD);
  return 1;
}

static int allreduce(int n, double step) {
  fill(out, n, 1, step + rank);
  MPI_Allreduce(out, in, n, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  expect(in, n, 1, step * ranks + ranks * (ranks - 1) / 2.0);
  return 1;
}

static int bcast(int n, double step) {
  const int root = (int)((long)step % ranks);
  if (rank == root) fill(in, n, 1, step);
  MPI_Bcast(in, n, MPI_DOUBLE, root, MPI_COMM_WORLD);
  if (rank != root) expect(in, n, 1, step);
  return 1;
}

static int alltoall(int n, double step) {
  fill(out, (long)n * ranks, 1, step + rank);
  MPI_Alltoall(out, n, MPI_DOUBLE, in, n, MPI_DOUBLE, MPI_COMM_WORLD);
  for (int from = 0; from < ranks; ++from) expect(in + (long)from * n, n, 1, step + from);
  return 1;
}

static int allgather(int n, double step) {
  fill(out, n, 1, step + rank);
  MPI_Allgather(out, n, MPI_DOUBLE, in, n, MPI_DOUBLE, MPI_COMM_WORLD);
  for (int from = 0; from < ranks; ++from) expect(in + (long)from * n, n, 1, step + from);
  return 1;
}

typedef int (*Operation)(int n, double step);
static const struct {
  const char* name;
  Operation run;
  int bytes[6];
} cases[] = {
    {"pingpong", pingpong, {8, 1024, 8192, 65536, 1 << 20, kMaxBytes}},
    {"midway", pingpong, {1 << 17, 1 << 18, 1 << 19}},  // Only if it is named.
    {"stream", stream, {8, 1024}},
    {"halo", halo, {512, 8192, 65536, 1 << 20}},
    {"strided", strided, {8192, 1 << 18}},
    {"matching", matching, {8}},
    {"barrier", barrier, {8}},
    {"allreduce", allreduce, {8, 1024, 65536, 1 << 20, kMaxBytes}},
    {"bcast", bcast, {8, 8192, 1 << 20}},
    {"alltoall", alltoall, {64, 8192, 1 << 18}},
    {"allgather", allgather, {64, 65536}},
};

static double batch(Operation run, int n, long repeats, long* units) {
  static double step;
  *units = 0;
  MPI_Barrier(MPI_COMM_WORLD);
  double seconds = -MPI_Wtime();
  for (long i = 0; i < repeats; ++i) *units += run(n, ++step);
  seconds += MPI_Wtime();
  MPI_Allreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
  return seconds;
}

static int ascending(const void* a, const void* b) {
  return (*(const double*)a > *(const double*)b) - (*(const double*)a < *(const double*)b);
}

static double microseconds(Operation run, int n) {
  long repeats = 2, units;
  double samples[kBatches];
  batch(run, n, repeats, &units);
  while (batch(run, n, repeats, &units) < kBatchSeconds) repeats *= 2;
  for (int i = 0; i < kBatches; ++i) {
    const double seconds = batch(run, n, repeats, &units);
    samples[i] = 1e6 * seconds / (double)units;
  }
  qsort(samples, kBatches, sizeof *samples, ascending);
  return samples[kBatches / 2];
}

static int wanted(const char* name, int bytes, int argc, char** argv) {
  char exact[64];
  snprintf(exact, sizeof exact, "%s:%d", name, bytes);
  for (int i = 1; i < argc; ++i)
    if (!strcmp(argv[i], name) || !strcmp(argv[i], exact)) return 1;
  return argc == 1 && strcmp(name, "midway") != 0;
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  peer = rank ^ 1;
  const size_t capacity = kMaxBytes + ((size_t)ranks << 18);
  out = malloc(capacity);
  in = malloc(capacity);
  if (ranks % 2 || !out || !in) {
    fprintf(stderr, "yardstick: needs an even number of ranks and %zu bytes each\n", 2 * capacity);
    MPI_Abort(MPI_COMM_WORLD, 2);
  }
  for (size_t c = 0; c < sizeof cases / sizeof *cases; ++c) {
    for (int s = 0; s < 6 && cases[c].bytes[s]; ++s) {
      const int bytes = cases[c].bytes[s], n = bytes / (int)sizeof(double);
      if (!wanted(cases[c].name, bytes, argc, argv)) continue;
      MPI_Type_vector(n, 1, 4, MPI_DOUBLE, &column);
      MPI_Type_commit(&column);
      const double time = microseconds(cases[c].run, n);
      MPI_Type_free(&column);
      if (rank == 0) printf("%s %d %.4f\n", cases[c].name, bytes, time);
    }
  }
  free(out);
  free(in);
  MPI_Finalize();
  return 0;
}
