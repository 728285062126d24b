// MPI_THREAD_MULTIPLE. Two ranks.
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "harness.h"

enum { THREADS = 4, ROUNDS = 60 };

void start_mpi(void) {
  int provided, queried;
  MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &provided);
  MPI_Query_thread(&queried);
  CHECK(provided == MPI_THREAD_MULTIPLE && queried == provided);
}

static void (*thread_body)(int thread);
static void* enter(void* thread) { return thread_body((int)(intptr_t)thread), NULL; }

static void in_threads(void (*body)(int thread)) {
  pthread_t threads[THREADS];
  thread_body = body;
  for (intptr_t i = 0; i < THREADS; ++i) CHECK_EQ(pthread_create(&threads[i], NULL, enter, (void*)i), 0);
  for (int i = 0; i < THREADS; ++i) pthread_join(threads[i], NULL);
}

static int size_of(int round) { return sizes[round % 15]; }

static void ping_pong(int thread) {
  for (int round = 0; round < ROUNDS; ++round) {
    const int bytes = size_of(round + thread), seed = round * THREADS + thread;
    if (rank == thread % 2) send_pattern(bytes, seed, next, thread, WORLD);
    expect_pattern(bytes, seed, MPI_ANY_SOURCE, thread, WORLD);
    if (rank != thread % 2) send_pattern(bytes, seed, next, thread, WORLD);
  }
}
CASE(threads_keep_their_own_order) { in_threads(ping_pong); }

static void talk_inside_the_rank(int thread) {
  for (int round = 0; round < ROUNDS; ++round) {
    if (thread % 2)
      send_pattern(size_of(round), round, rank, thread / 2, WORLD);
    else
      expect_pattern(size_of(round), round, rank, thread / 2, WORLD);
  }
}
CASE(a_blocked_thread_lets_its_neighbour_send_to_it) { in_threads(talk_inside_the_rank); }

static atomic_int times_seen[THREADS * ROUNDS];

static void share_one_queue(int thread) {
  for (int round = 0; round < ROUNDS; ++round) {
    if (rank == 0) {
      const int tag = thread * ROUNDS + round;
      send_pattern(size_of(tag), tag, 1, tag, WORLD);
      continue;
    }
    MPI_Message message;
    MPI_Status status;
    MPI_Mprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &message, &status);
    const int bytes = size_of(status.MPI_TAG);
    void* in = malloc(bytes + 1);
    MPI_Mrecv(in, bytes, MPI_BYTE, &message, MPI_STATUS_IGNORE);
    CHECK(has_pattern(in, bytes, status.MPI_TAG));
    ++times_seen[status.MPI_TAG];
    free(in);
  }
}

CASE(matched_probes_give_each_message_to_one_thread) {
  in_threads(share_one_queue);
  for (int i = 0; rank == 1 && i < THREADS * ROUNDS; ++i) CHECK_EQ(times_seen[i], 1);
}

static MPI_Comm parents[THREADS];

static void make_and_use_objects(int thread) {
  for (int round = 0; round < 20; ++round) {
    MPI_Comm comm;
    MPI_Request requests[2];
    unsigned char out[100], in[50];
    int sum = thread;
    MPI_Datatype type = every_other_byte(50);
    fill(out, sizeof out, thread + round);
    MPI_Comm_dup(parents[thread], &comm);
    MPI_Irecv(in, 50, MPI_BYTE, MPI_ANY_SOURCE, MPI_ANY_TAG, comm, &requests[0]);
    MPI_Issend(out, 1, type, next, 0, comm, &requests[1]);
    MPI_Type_free(&type);
    for (int i = 0; i < 2; ++i) complete(round % WAYS, &requests[i], MPI_STATUS_IGNORE);
    for (int i = 0; i < 50; ++i) CHECK_EQ(in[i], out[2 * i]);
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, comm);
    CHECK_EQ(sum, thread * ranks);
    MPI_Comm_free(&comm);
  }
}

CASE(threads_make_communicators_and_datatypes_at_once) {
  for (int i = 0; i < THREADS; ++i) MPI_Comm_dup(WORLD, &parents[i]);
  in_threads(make_and_use_objects);
  for (int i = 0; i < THREADS; ++i) MPI_Comm_free(&parents[i]);
}

// On rank 0, the split cannot end before the other threads have done their part.
static void block_in_the_host(int thread) {
  MPI_Comm comm;
  if (thread != 0) ping_pong(thread);
  if (thread != rank) return;
  MPI_Comm_split(WORLD, 0, 0, &comm);
  MPI_Comm_free(&comm);
}
CASE(a_thread_blocked_in_the_host_stops_no_other) { in_threads(block_in_the_host); }

static MPI_Request awaited;

static void cancel_under_a_wait(int thread) {
  MPI_Request request = awaited;
  MPI_Status status;
  if (thread == 0) {
    MPI_Wait(&request, &status);
    CHECK(was_cancelled(&status));
  } else if (thread == 1) {
    sleep_ms(20);
    MPI_Cancel(&request);
  }
}

CASE(one_thread_cancels_what_another_waits_for) {
  MPI_Irecv(NULL, 0, MPI_BYTE, MPI_ANY_SOURCE, 0, WORLD, &awaited);
  in_threads(cancel_under_a_wait);
}

static MPI_Win window;
static WINDOW_MEMORY int counter;

static void lock_or_talk(int thread) {
  const int one = 1;
  if (thread != 0) ping_pong(thread);
  for (int round = 0; thread == 0 && round < ROUNDS; ++round) {
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
    MPI_Accumulate(&one, 1, MPI_INT, 0, 0, 1, MPI_INT, MPI_SUM, window);
    MPI_Win_unlock(0, window);
  }
}

CASE(one_thread_takes_locks_while_the_others_send) {
  MPI_Win_create(&counter, sizeof counter, 1, MPI_INFO_NULL, WORLD, &window);
  in_threads(lock_or_talk);
  MPI_Win_free(&window);
  CHECK_EQ(counter, rank == 0 ? ranks * ROUNDS : 0);
}
