// Runs a program's cases, and reports the first failed check.
#include "harness.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

struct Case {
  const char* name;
  void (*run)(void);
  enum CaseKind kind;
};

int rank, ranks, next, previous;

static struct Case cases[64];
static int case_count;
static const char* current = "start";
static _Thread_local char noted[200];

void add_case(const char* name, void (*run)(void), enum CaseKind kind) {
  CHECK(case_count < LENGTH(cases));
  cases[case_count++] = (struct Case){name, run, kind};
}

void note(const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(noted, sizeof noted, format, arguments);
  va_end(arguments);
}

void fail(const char* file, int line, const char* format, ...) {
  char text[400];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(text, sizeof text, format, arguments);
  va_end(arguments);
  fprintf(stderr, "FAILED %s on rank %d at %s:%d: %s [%s]\n", current, rank, file, line, text, noted);
  _exit(1);
}

void check_equal(const char* file, int line, const char* text, long long actual, long long expected) {
  if (actual != expected) fail(file, line, "%s is %lld, not %lld", text, actual, expected);
}

__attribute__((weak)) void start_mpi(void) { MPI_Init(NULL, NULL); }
__attribute__((weak)) void after_finalize(void) {}

static void check_that_no_message_is_left(void) {
  int found;
  MPI_Barrier(WORLD);
  MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &found, MPI_STATUS_IGNORE);
  CHECK(!found);
  MPI_Barrier(WORLD);
}

static void run(const struct Case* one) {
  current = one->name;
  noted[0] = '\0';
  if (rank == 0) printf("case %s\n", current);
  fflush(stdout);
  one->run();
  check_that_no_message_is_left();
  release_buffers();
}

static const struct Case* named(const char* name) {
  for (int i = 0; i < case_count; ++i) {
    if (strcmp(cases[i].name, name) == 0) return &cases[i];
  }
  fail(__FILE__, __LINE__, "there is no case called %s", name);
}

int main(int argc, char** argv) {
  const bool host_alone = argc > 1 && strcmp(argv[1], "--host-alone") == 0;
  const int first_name = host_alone ? 2 : 1;
  start_mpi();
  MPI_Comm_rank(WORLD, &rank);
  MPI_Comm_size(WORLD, &ranks);
  next = (rank + 1) % ranks;
  previous = (rank + ranks - 1) % ranks;

  for (int i = first_name; i < argc; ++i) run(named(argv[i]));
  for (int i = 0; first_name == argc && i < case_count; ++i) {
    if (cases[i].kind == STANDARD || (cases[i].kind == BEYOND_HOST && !host_alone)) run(&cases[i]);
  }

  current = "MPI_Finalize";
  MPI_Finalize();
  after_finalize();
  if (rank == 0) puts("done");
  return 0;
}
