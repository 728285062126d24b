// Calls with device pointers, judged by the same calls with host memory.
#pragma once

#include "../harness.h"
#include "../memories.h"

#ifdef OPEN_MPI
#include <mpi-ext.h>
#endif

enum { DOUBLES = 24000, BYTES = DOUBLES * sizeof(double) };

/// Two buffers of DOUBLES whole numbers, which differ from rank to rank.
struct Pair {
  double *out, *in;
  double *host_out, *host_in;
};

/// Runs `calls` with both buffers in host memory, and again with both on the device, and compares what they leave.
void twice(void (*calls)(const struct Pair* pair));
/// Writes new numbers into `out`.
void change_out(const struct Pair* pair);
/// Adds what `in` holds now to what is compared.
void look_at_in(const struct Pair* pair);

/// A double, and a gap of one. The caller frees it.
MPI_Datatype spaced_double(void);

/// Prints the name of each function that is called, for the test that none is forgotten.
void name_call(const char* function);
#define CALL_FOR(class, function, ...) (name_call(#function), CHECK_CLASS(function(__VA_ARGS__), class))
#define CALL(function, ...) CALL_FOR(MPI_SUCCESS, function, __VA_ARGS__)
#if HAS_MPI_4
#define CALL_PERSISTENT(name, ...) CALL(MPI_##name##_init, __VA_ARGS__)
#else
#define CALL_PERSISTENT(name, ...) CALL(MPIX_##name##_init, __VA_ARGS__)
#endif
