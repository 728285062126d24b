// Jobs whose reports and traces can be foretold.
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "harness.h"

enum { DELAY_MS = 300, THREADS = 3, ROUNDS = 500 };

static volatile sig_atomic_t terms;
static void count_term(int signal) { terms += signal == SIGTERM; }

void start_mpi(void) {
  if (getenv("HANDLES_TERM")) signal(SIGTERM, count_term);
  int provided;
  MPI_Init_thread(NULL, NULL, getenv("WITH_THREADS") ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, &provided);
}

// Rank 1's message comes while rank 0 waits for that of rank 2, and must not take the blame.
NAMED_CASE(rank_2_is_late) {
  MPI_Barrier(WORLD);
  if (rank == 0) {
    send_pattern(0, 0, 2, 0, WORLD);
    expect_pattern(LARGE, 2, 2, 7, WORLD);
    expect_pattern(1000, 1, 1, 7, WORLD);
  } else if (rank == 1) {
    sleep_ms(DELAY_MS / 2);
    send_pattern(1000, 1, 0, 7, WORLD);
  } else {
    expect_pattern(0, 0, 0, 0, WORLD);
    sleep_ms(DELAY_MS);
    send_pattern(LARGE, 2, 0, 7, WORLD);
  }
}

NAMED_CASE(uses_the_host) {
  double value = rank;
  MPI_Comm between = even_to_odd();
  MPI_Request receive;
  double other;
  MPI_Irecv(&other, 1, MPI_DOUBLE, 0, 0, between, &receive);
  MPI_Send(&value, 1, MPI_DOUBLE, 0, 0, between);
  MPI_Wait(&receive, MPI_STATUS_IGNORE);
  MPI_Comm_free(&between);

  MPI_Send(&value, 1, MPI_DOUBLE, MPI_PROC_NULL, 0, WORLD);
  MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_DOUBLE, MPI_SUM, WORLD);
  int count = 1;
  MPI_Allreduce(MPI_IN_PLACE, &count, 1, MPI_INT, MPI_SUM, WORLD);

  MPI_File file;
  MPI_File_open(WORLD, "data", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file);
  MPI_File_write_at_all(file, 8 * rank, &value, 1, MPI_DOUBLE, MPI_STATUS_IGNORE);
  MPI_File_close(&file);
}

NAMED_CASE(floods_its_peer) {
  MPI_Request sends[200];
  if (rank == 0) {
    for (int i = 0; i < LENGTH(sends); ++i) {
      MPI_Isend(patterned(1000, i), 1000, MPI_BYTE, 1, 0, WORLD, &sends[i]);
    }
    send_pattern(0, 0, 1, 1, WORLD);
    MPI_Waitall(LENGTH(sends), sends, MPI_STATUSES_IGNORE);
  } else {
    expect_pattern(0, 0, 0, 1, WORLD);
    for (int i = 0; i < LENGTH(sends); ++i) expect_pattern(1000, i, 0, 0, WORLD);
  }
}

static void* send_to_nobody(void* tag) {
  for (int i = 0; i < ROUNDS; ++i) MPI_Rsend(NULL, 0, MPI_BYTE, MPI_PROC_NULL, *(int*)tag, WORLD);
  return NULL;
}

NAMED_CASE(threads_send) {
  pthread_t threads[THREADS];
  int tags[THREADS] = {0, 1, 2};
  for (int i = 0; i < THREADS; ++i) CHECK_EQ(pthread_create(&threads[i], NULL, send_to_nobody, &tags[i]), 0);
  for (int i = 0; i < THREADS; ++i) pthread_join(threads[i], NULL);
}

NAMED_CASE(sends_tags_in_order) {
  for (int tag = 0; tag < ROUNDS; ++tag) MPI_Rsend(NULL, 0, MPI_BYTE, MPI_PROC_NULL, tag, WORLD);
}

NAMED_CASE(rank_1_aborts) {
  ring_of_all_sizes(WORLD);
  if (rank == 1) MPI_Abort(WORLD, 42);
  expect_pattern(8, 1, 1, 99, WORLD);
}

NAMED_CASE(rank_0_is_terminated_in_a_receive) {
  int victim = getpid();
  MPI_Bcast(&victim, 1, MPI_INT, 0, WORLD);
  if (rank == 0) MPI_Sendrecv(NULL, 0, MPI_BYTE, 1, 0, NULL, 0, MPI_BYTE, 1, 0, WORLD, MPI_STATUS_IGNORE);
  expect_pattern(0, 0, 0, 0, WORLD);
  sleep_ms(DELAY_MS);
  kill(victim, SIGTERM);
  pause();
}

NAMED_CASE(handles_term_itself) {
  raise(SIGTERM);
  CHECK_EQ(terms, 1);
}

static void (*earlier_handler)(int);
static void count_and_pass_on(int signal) {
  count_term(signal);
  if (earlier_handler != SIG_DFL && earlier_handler != SIG_IGN) earlier_handler(signal);
}

NAMED_CASE(chains_handlers) {
  earlier_handler = signal(SIGTERM, count_and_pass_on);
  raise(SIGTERM);
  CHECK_EQ(terms, 1);
}

NAMED_CASE(terminates_a_child) {
  const pid_t child = fork();
  if (child == 0) {
    raise(SIGTERM);
    _exit(0);
  }
  int status;
  CHECK_EQ(waitpid(child, &status, 0), child);
  CHECK(WIFSIGNALED(status) && WTERMSIG(status) == SIGTERM);
  CHECK(access("report.json", F_OK) != 0);
}
