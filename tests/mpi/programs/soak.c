// Threads make random messages and collectives while cables are pulled, and check every byte. tests/mpi/test_soak.py
// runs it. Any number of ranks.
//
// The traffic comes in bouts. Meanwhile rank 0 runs the shell commands of SOAK_FAULTS, whose lines are "BREAK|MEND",
// in turn and over again until SOAK_SECONDS have passed, and then SOAK_LAST. After each command comes at least one
// whole bout. Between bouts, when nothing is under way, the ranks print what they hold.
#include <dirent.h>
#include <malloc.h>
#include <pthread.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

#include "harness.h"

extern char** environ;

enum { THREADS = 3, ROUNDS_PER_BOUT = 6, MESSAGES = 10, TAGS = 32000, GUARD = 64, BLOCK = 24, STRIDE = 40 };

struct Worker {
  MPI_Comm comm;
  int me;
  unsigned short shared_dice[3], own_dice[3];  ///< The first are the same on every rank.
  int next_tag;
  long long checked_bytes;
};

static struct Worker workers[THREADS];
static MPI_Datatype spaced_block;

void start_mpi(void) {
  int provided;
  MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &provided);
  CHECK_EQ(provided, MPI_THREAD_MULTIPLE);
}

static int roll(unsigned short* dice, int sides) { return (int)(nrand48(dice) % sides); }
/// Below 2 to the `bits`, and as often in one octave as in another.
static int roll_size(unsigned short* dice, int bits) { return roll(dice, 2 << roll(dice, bits)); }

static void* guarded_room(size_t bytes) {
  void* room = malloc(bytes + GUARD);
  CHECK(room != NULL);
  return memset(room, BLANK, bytes + GUARD);
}

struct Message {
  int source, destination, tag, bytes;
  unsigned seed;
};

/// One end of a message.
struct End {
  unsigned char* buffer;
  bool is_spaced;
  int count;
  MPI_Datatype type;
  MPI_Request request;
  MPI_Status status;
};

static size_t offset_in(const struct End* end, int i) { return end->is_spaced ? i / BLOCK * STRIDE + i % BLOCK : i; }

static void prepare(struct Worker* worker, struct End* end, int bytes) {
  end->is_spaced = bytes % BLOCK == 0 && roll(worker->own_dice, 2) == 0;
  end->count = end->is_spaced ? bytes / BLOCK : bytes;
  end->type = end->is_spaced ? spaced_block : MPI_BYTE;
  end->buffer = guarded_room(offset_in(end, bytes));
}

static struct Message draw_message(struct Worker* worker) {
  unsigned short* dice = worker->shared_dice;
  struct Message message = {.tag = worker->next_tag++ % TAGS, .seed = nrand48(dice)};
  message.source = roll(dice, ranks);
  message.destination = roll(dice, ranks);
  message.bytes = roll_size(dice, 21);
  if (roll(dice, 2) == 0) message.bytes -= message.bytes % BLOCK;
  return message;
}

static void start_send(struct Worker* worker, const struct Message* message, struct End* end) {
  prepare(worker, end, message->bytes);
  for (int i = 0; i < message->bytes; ++i) end->buffer[offset_in(end, i)] = pattern_at(i, message->seed);
  (roll(worker->own_dice, 4) == 0 ? MPI_Issend : MPI_Isend)(end->buffer, end->count, end->type, message->destination,
                                                            message->tag, worker->comm, &end->request);
}

// Receives are posted in the order of the sends, and tags differ. So one wildcard leaves only one right match.
static void start_receive(struct Worker* worker, const struct Message* message, struct End* end, bool may_block) {
  const int wildcard = roll(worker->own_dice, 3);
  const int source = wildcard == 1 ? MPI_ANY_SOURCE : message->source, tag = wildcard == 2 ? MPI_ANY_TAG : message->tag;
  prepare(worker, end, message->bytes);
  if (may_block && roll(worker->own_dice, 3) == 0) {
    MPI_Message found;
    MPI_Mprobe(source, tag, worker->comm, &found, MPI_STATUS_IGNORE);
    MPI_Imrecv(end->buffer, end->count, end->type, &found, &end->request);
  } else {
    MPI_Irecv(end->buffer, end->count, end->type, source, tag, worker->comm, &end->request);
  }
}

static void finish_receive(struct Worker* worker, const struct Message* message, struct End* end) {
  complete(roll(worker->own_dice, WAYS), &end->request, &end->status);
  CHECK_STATUS(end->status, message->source, message->tag, message->bytes);
  for (int i = 0; i < message->bytes; ++i) {
    unsigned char* byte = &end->buffer[offset_in(end, i)];
    CHECK_EQ(*byte, pattern_at(i, message->seed));
    *byte = BLANK;
  }
  CHECK(is_blank(end->buffer, offset_in(end, message->bytes) + GUARD));
  worker->checked_bytes += message->bytes;
  free(end->buffer);
}

// The buffer is spoilt at once, so that a send which ended too early delivers wrong bytes.
static void finish_send(struct Worker* worker, const struct Message* message, struct End* end) {
  complete(roll(worker->own_dice, WAYS), &end->request, MPI_STATUS_IGNORE);
  explicit_bzero(end->buffer, offset_in(end, message->bytes));
  free(end->buffer);
}

static void exchange(struct Worker* worker) {
  struct Message messages[MESSAGES];
  struct End sends[MESSAGES], receives[MESSAGES];
  const int me = worker->me, early_receives = roll(worker->own_dice, MESSAGES + 1);
  for (int i = 0; i < MESSAGES; ++i) messages[i] = draw_message(worker);
  for (int i = 0; i < early_receives; ++i) {
    if (messages[i].destination == me) start_receive(worker, &messages[i], &receives[i], false);
  }
  for (int i = 0; i < MESSAGES; ++i) {
    if (messages[i].source == me) start_send(worker, &messages[i], &sends[i]);
  }
  for (int i = early_receives; i < MESSAGES; ++i) {
    if (messages[i].destination == me) start_receive(worker, &messages[i], &receives[i], true);
  }
  for (int i = MESSAGES - 1; i >= 0; --i) {
    if (messages[i].source == me) finish_send(worker, &messages[i], &sends[i]);
    if (messages[i].destination == me) finish_receive(worker, &messages[i], &receives[i]);
  }
}

enum Collective { BCAST, ALLREDUCE, REDUCE, SCAN, REDUCE_SCATTER, ALLGATHER, ALLTOALL, COLLECTIVES };

struct Call {
  enum Collective kind;
  int count, root;
  unsigned seed;
};

static uint32_t input_of(const struct Call* call, int member, int i) {
  const uint32_t mixed = (call->seed + member * 0x3779B1U + i) * 0x9E3779B1U;
  return mixed ^ mixed >> 15;
}

static uint32_t sum_of_first(const struct Call* call, int members, int i) {
  uint32_t sum = 0;
  for (int member = 0; member < members; ++member) sum += input_of(call, member, i);
  return sum;
}

static uint32_t result_for(const struct Call* call, int me, int i) {
  switch (call->kind) {
    case BCAST:
      return input_of(call, call->root, i);
    case SCAN:
      return sum_of_first(call, me + 1, i);
    case REDUCE_SCATTER:
      return sum_of_first(call, ranks, me * call->count + i);
    case ALLGATHER:
      return input_of(call, i / call->count, i % call->count);
    case ALLTOALL:
      return input_of(call, i / call->count, me * call->count + i % call->count);
    default:
      return sum_of_first(call, ranks, i);
  }
}

#define EITHER(blocking, nonblocking, ...) (request != NULL ? nonblocking(__VA_ARGS__, request) : blocking(__VA_ARGS__))

static int begin(const struct Call* call, const uint32_t* in, uint32_t* out, MPI_Comm comm, MPI_Request* request) {
  const int count = call->count;
  switch (call->kind) {
    case BCAST:
      return EITHER(MPI_Bcast, MPI_Ibcast, out, count, MPI_UINT32_T, call->root, comm);
    case ALLREDUCE:
      return EITHER(MPI_Allreduce, MPI_Iallreduce, in, out, count, MPI_UINT32_T, MPI_SUM, comm);
    case REDUCE:
      return EITHER(MPI_Reduce, MPI_Ireduce, in, out, count, MPI_UINT32_T, MPI_SUM, call->root, comm);
    case SCAN:
      return EITHER(MPI_Scan, MPI_Iscan, in, out, count, MPI_UINT32_T, MPI_SUM, comm);
    case REDUCE_SCATTER:
      return EITHER(MPI_Reduce_scatter_block, MPI_Ireduce_scatter_block, in, out, count, MPI_UINT32_T, MPI_SUM, comm);
    case ALLGATHER:
      return EITHER(MPI_Allgather, MPI_Iallgather, in, count, MPI_UINT32_T, out, count, MPI_UINT32_T, comm);
    default:
      return EITHER(MPI_Alltoall, MPI_Ialltoall, in, count, MPI_UINT32_T, out, count, MPI_UINT32_T, comm);
  }
}

// Messages go on under a nonblocking call.
static void collective(struct Worker* worker, enum Collective kind, int count) {
  struct Call call = {.kind = kind, .count = count, .seed = nrand48(worker->shared_dice)};
  call.root = roll(worker->shared_dice, ranks);
  const int me = worker->me, inputs = kind == REDUCE_SCATTER || kind == ALLTOALL ? count * ranks : count;
  const int results = kind == ALLGATHER || kind == ALLTOALL ? count * ranks
                      : kind == REDUCE && me != call.root   ? 0
                                                            : count;
  uint32_t* in = guarded_room(inputs * sizeof *in);
  uint32_t* out = guarded_room(results * sizeof *out);
  for (int i = 0; i < inputs; ++i) in[i] = input_of(&call, me, i);
  if (kind == BCAST && me == call.root) memcpy(out, in, count * sizeof *in);

  MPI_Request request;
  const bool blocks = roll(worker->shared_dice, 2) == 0;
  CHECK_EQ(begin(&call, in, out, worker->comm, blocks ? NULL : &request), MPI_SUCCESS);
  if (!blocks) {
    exchange(worker);
    complete(roll(worker->own_dice, WAYS), &request, MPI_STATUS_IGNORE);
  }
  for (int i = 0; i < results; ++i) CHECK_EQ(out[i], result_for(&call, me, i));
  CHECK(is_blank(out + results, GUARD));
  worker->checked_bytes += results * (long long)sizeof *out;
  free(in);
  free(out);
}

static void shuffle_ranks(struct Worker* worker) {
  MPI_Comm old = worker->comm;
  MPI_Comm_split(old, 0, roll(worker->own_dice, 100), &worker->comm);
  MPI_Comm_rank(worker->comm, &worker->me);
  MPI_Comm_free(&old);
}

static void* work(void* argument) {
  struct Worker* worker = argument;
  unsigned short* dice = worker->shared_dice;
  // This needs every link, so no bout ends while a dead one is in use.
  if (worker == workers) collective(worker, ALLTOALL, MIB / sizeof(uint32_t));
  for (int round = 0; round < ROUNDS_PER_BOUT; ++round) {
    note("thread %d, at message %d", (int)(worker - workers), worker->next_tag);
    const int choice = roll(dice, 40);
    if (choice == 0) {
      shuffle_ranks(worker);
    } else if (choice < 20) {
      exchange(worker);
    } else {
      const enum Collective kind = roll(dice, COLLECTIVES);
      collective(worker, kind, roll_size(dice, 18));
    }
  }
  return NULL;
}

static int open_descriptors(void) {
  int count = 0;
  DIR* folder = opendir("/proc/self/fd");
  CHECK(folder != NULL);
  while (readdir(folder) != NULL) ++count;
  closedir(folder);
  return count;
}

/// Summed over the ranks.
static void print_holdings(void) {
  malloc_trim(0);
  const struct mallinfo2 heap = mallinfo2();
  long long mine[] = {0, (long long)(heap.uordblks + heap.hblkhd), private_bytes(), open_descriptors()};
  long long all[LENGTH(mine)];
  for (int i = 0; i < THREADS; ++i) mine[0] += workers[i].checked_bytes;
  MPI_Reduce(mine, all, LENGTH(mine), MPI_LONG_LONG, MPI_SUM, 0, WORLD);
  if (rank == 0) printf("bout checked %lld heap %lld resident %lld descriptors %lld\n", all[0], all[1], all[2], all[3]);
}

static void run_bout(void) {
  pthread_t threads[THREADS];
  for (int i = 0; i < THREADS; ++i) CHECK_EQ(pthread_create(&threads[i], NULL, work, &workers[i]), 0);
  for (int i = 0; i < THREADS; ++i) pthread_join(threads[i], NULL);
  print_holdings();
}

static bool rank_0_says(int answer) {
  MPI_Bcast(&answer, 1, MPI_INT, 0, WORLD);
  return answer != 0;
}

static bool has_ended(pid_t child) {
  int status = 0;
  const pid_t ended = waitpid(child, &status, WNOHANG);
  CHECK(ended >= 0 && status == 0);
  return ended != 0;
}

static void keep_up_during(char* command) {
  pid_t child = 0;
  if (rank == 0) {
    printf("running %s\n", command);
    fflush(stdout);
    CHECK_EQ(posix_spawnp(&child, "sh", NULL, NULL, (char*[]){"sh", "-ec", command, NULL}, environ), 0);
  }
  do run_bout();
  while (!rank_0_says(rank == 0 && has_ended(child)));
  run_bout();
}

static char* setting(const char* name) {
  char* text = getenv(name);
  if (text == NULL) fail(__FILE__, __LINE__, "%s is not set", name);
  return text;
}

static void follow_faults_until(double end) {
  for (bool is_time_up = false; !is_time_up;) {
    char *faults = strdup(setting("SOAK_FAULTS")), *rest = faults;
    for (char* line; !is_time_up && (line = strsep(&rest, "\n")) != NULL;) {
      while (line != NULL) keep_up_during(strsep(&line, "|"));
      is_time_up = rank_0_says(MPI_Wtime() > end);
    }
    free(faults);
  }
}

NAMED_CASE(threads_outlive_faults) {
  MPI_Datatype block;
  MPI_Type_contiguous(BLOCK, MPI_BYTE, &block);
  MPI_Type_create_resized(block, 0, STRIDE, &spaced_block);
  MPI_Type_commit(&spaced_block);
  const unsigned short seed = strtol(setting("SOAK_SEED"), NULL, 10);
  for (int i = 0; i < THREADS; ++i) {
    workers[i] = (struct Worker){.me = rank, .shared_dice = {0, seed, i}, .own_dice = {rank + 1, seed, i}};
    MPI_Comm_dup(WORLD, &workers[i].comm);
  }
  const double end = MPI_Wtime() + strtod(setting("SOAK_SECONDS"), NULL);
  run_bout();
  follow_faults_until(end);
  keep_up_during(setting("SOAK_LAST"));
}
