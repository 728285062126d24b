// What the test programs share. A program is a list of cases; harness.c supplies main():
//   mpirun -np 2 PROGRAM [--host-alone] [CASE...]
// Every rank runs every case. The first failed check ends the job.
#pragma once

#include <mpi.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// Open MPI 5 says 3.1, as it lacks the large-count functions.
#if MPI_VERSION >= 4 || OMPI_MAJOR_VERSION >= 5
#define HAS_MPI_4 1
#else
#define HAS_MPI_4 0
#endif

enum CaseKind { STANDARD, BEYOND_HOST, BY_NAME };
void add_case(const char* name, void (*run)(void), enum CaseKind kind);

#define DEFINE_CASE(name, kind)                                                              \
  static void name(void);                                                                    \
  __attribute__((constructor)) static void add_##name(void) { add_case(#name, name, kind); } \
  static void name(void)

/// Holds for any correct MPI library.
#define CASE(name) DEFINE_CASE(name, STANDARD)
/// Holds for Fairlead, but not for every host: --host-alone leaves it out.
#define FAIRLEAD_CASE(name) DEFINE_CASE(name, BEYOND_HOST)
/// Needs a job of its own, so it runs only when it is named.
#define NAMED_CASE(name) DEFINE_CASE(name, BY_NAME)

/// A program may define these: the default is plain MPI_Init, with nothing before or after.
void start_mpi(void);
void after_finalize(void);

/// In MPI_COMM_WORLD. `next` and `previous` make a ring.
extern int rank, ranks, next, previous;
#define WORLD MPI_COMM_WORLD

_Noreturn void fail(const char* file, int line, const char* format, ...) __attribute__((format(printf, 3, 4)));
void check_equal(const char* file, int line, const char* text, long long actual, long long expected);
/// Says what a loop is at, for the message of a failed check.
void note(const char* format, ...) __attribute__((format(printf, 1, 2)));

#define CHECK(condition) ((condition) ? (void)0 : fail(__FILE__, __LINE__, "%s", #condition))
#define CHECK_EQ(actual, expected) check_equal(__FILE__, __LINE__, #actual, (long long)(actual), (long long)(expected))
#define CHECK_CLASS(call, expected) CHECK_EQ(class_of(call), expected)
#define CHECK_STATUS(status, source, tag, bytes) \
  (CHECK_EQ((status).MPI_SOURCE, source), CHECK_EQ((status).MPI_TAG, tag), CHECK_EQ(bytes_in(&(status)), bytes))

/// Over UCX, MPICH 4.0 misplaces a window that is not aligned.
#define WINDOW_MEMORY _Alignas(64)

#define LENGTH(array) ((int)(sizeof(array) / sizeof((array)[0])))

enum { KIB = 1 << 10, MIB = 1 << 20, LARGE = MIB + 24, BLANK = 0xEE };

/// From nothing to LARGE, on both sides of the sizes where protocols tend to change. Ends with -1.
extern const int sizes[];
#define FOR_EACH_SIZE(bytes) for (int at_ = 0, bytes; ((bytes) = sizes[at_]) >= 0; ++at_)

/// Buffers last until the case ends, or until release_buffers(). Not for use from several threads.
unsigned char* blank(size_t bytes);
unsigned char* patterned(size_t bytes, unsigned seed);
void release_buffers(void);

static inline unsigned char pattern_at(size_t offset, unsigned seed) {
  const uint32_t mixed = ((uint32_t)offset + seed * 0x3779B1U + 1) * 0x9E3779B1U;
  return (unsigned char)((mixed ^ mixed >> 15) * 0x85EBCA6BU >> 24);
}
void fill(void* buffer, size_t bytes, unsigned seed);
bool has_pattern(const void* buffer, size_t bytes, unsigned seed);
bool is_blank(const void* buffer, size_t bytes);

/// MPI_Send of a pattern, and MPI_Recv that checks the pattern, its length and the bytes after it.
void send_pattern(int bytes, unsigned seed, int destination, int tag, MPI_Comm comm);
MPI_Status expect_pattern(int bytes, unsigned seed, int source, int tag, MPI_Comm comm);
/// Passes one message of each size round the ring of `comm`'s ranks.
void ring_of_all_sizes(MPI_Comm comm);

/// Every way to complete a request. Those from WAITSOME on report errors as MPI_ERR_IN_STATUS.
enum Way { WAIT, TEST, WAITANY, TESTANY, WAITSOME, TESTSOME, WAITALL, TESTALL, WAYS };
int complete(enum Way way, MPI_Request* request, MPI_Status* status);
/// Tests for some milliseconds, and says whether the request was still incomplete.
bool stays_pending(MPI_Request* request);

/// Joins the even ranks to the odd ones. Fairlead leaves its traffic to the host.
MPI_Comm even_to_odd(void);
/// `count` bytes, one in every two. The caller frees it.
MPI_Datatype every_other_byte(int count);

int class_of(int code);
long long bytes_in(const MPI_Status* status);
bool was_cancelled(const MPI_Status* status);
void sleep_ms(int milliseconds);
/// Resident memory that is this process's own.
long long private_bytes(void);
