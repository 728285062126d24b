// Traffic between the GPUs of two ranks, for the tests of which way it goes. It links the stand-in driver.
#include <cuda.h>
#include <stdio.h>
#include <stdlib.h>

#include "cuda_stand_in/controls.h"
#include "harness.h"

#define OK(call) CHECK_EQ(call, CUDA_SUCCESS)

// After MPI_Init, as is usual: the first that the rank can see.
static void use_gpu(void) {
  CUcontext context;
  OK(cuInit(0));
  OK(cuDevicePrimaryCtxRetain(&context, 0));
  OK(cuCtxSetCurrent(context));
}

static void transfer(CUdeviceptr memory, int bytes, unsigned seed) {
  if (rank == 0) {
    OK(cuMemcpyHtoD(memory, patterned(bytes, seed), bytes));
    MPI_Send((void*)memory, bytes, MPI_BYTE, 1, 0, WORLD);
  } else {
    unsigned char* landed = blank(bytes);
    MPI_Recv((void*)memory, bytes, MPI_BYTE, 0, 0, WORLD, MPI_STATUS_IGNORE);
    OK(cuMemcpyDtoH(landed, memory, bytes));
    CHECK(has_pattern(landed, bytes, seed));
  }
  release_buffers();
}

static void transfer_repeatedly(int bytes, int times) {
  CUdeviceptr memory;
  use_gpu();
  OK(cuMemAlloc(&memory, bytes));
  for (int i = 0; i < times; ++i) transfer(memory, bytes, i);
  OK(cuMemFree(memory));
  if (rank == 0) printf("payload %lld\n", (long long)bytes * times);
  if (rank == 1) {
    printf("opens %lld\n", cuStandInCounter("cuIpcOpenMemHandle"));
    printf("uploaded %lld\n", cuStandInCounter("bytes_to_device"));
  }
}

NAMED_CASE(five_messages) { transfer_repeatedly(LARGE, 5); }

NAMED_CASE(a_huge_message) { transfer_repeatedly(32 * MIB, 1); }

NAMED_CASE(a_receive_on_the_host_does_not_end_the_reads) {
  CUdeviceptr memory;
  use_gpu();
  OK(cuMemAlloc(&memory, LARGE));
  rank == 0 ? transfer(memory, LARGE, 1) : (void)expect_pattern(LARGE, 1, 0, 0, WORLD);
  transfer(memory, LARGE, 2);
  if (rank == 0) printf("payload %d\n", 2 * LARGE);
}

NAMED_CASE(a_send_from_the_host) {
  CUdeviceptr memory;
  use_gpu();
  OK(cuMemAlloc(&memory, 8));
  rank == 0 ? (void)MPI_Send(patterned(8, 1), 8, MPI_BYTE, 1, 0, WORLD) : transfer(memory, 8, 1);
}

NAMED_CASE(a_thousand_allocations) {
  enum { SENT = 20 * KIB };
  use_gpu();
  for (int round = 0; round < 1000; ++round) {
    CUdeviceptr memory;
    OK(cuMemAlloc(&memory, MIB));
    for (int i = 0; i <= round % 2; ++i) transfer(memory, SENT, 2 * round + i);
    OK(cuMemFree(memory));
  }
  CHECK(cuStandInCounter("peak_device_bytes") <= 2 * MIB);
  if (rank == 0) printf("payload %d\n", 1500 * SENT);
}

NAMED_CASE(host_memory_costs_no_initialising) {
  ring_of_all_sizes(WORLD);
  CHECK_EQ(cuStandInCounter("cuInit"), 0);
}
