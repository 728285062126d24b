// Preloaded behind Fairlead, this makes the host pass for one that takes device pointers. It really takes them only in
// MPI_Isend and MPI_Irecv of bytes, completed by MPI_Test, and prints what it got.
#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

#define FIND(pointer, library, name) (*(void**)&(pointer) = dlsym(library, name))

struct Staged {
  MPI_Request request;
  void *host, *device;  ///< No `device` for a send.
  int bytes;
  struct Staged* next;
};
static struct Staged* staged;

static void* driver(void) { return dlopen("libcuda.so.1", RTLD_LAZY); }

static int is_on_device(const void* address) {
  enum { MEMORY_TYPE = 2, DEVICE = 2 };
  int (*ask)(unsigned*, int, const void*);
  unsigned type = 0;
  FIND(ask, driver(), "cuPointerGetAttribute");
  return ask(&type, MEMORY_TYPE, address) == 0 && type == DEVICE;
}

static void copy(void* to, const void* from, int bytes) {
  int (*in_driver)(void*, const void*, size_t);
  FIND(in_driver, driver(), "cuMemcpy");
  if (in_driver(to, from, bytes) != 0) abort();
}

static struct Staged* stage(const char* deed, void* device, int bytes) {
  int rank;
  PMPI_Comm_rank(MPI_COMM_WORLD, &rank);  // This call also keeps the linker from dropping the host.
  printf("on rank %d, the host %s %d bytes of device memory\n", rank, deed, bytes);
  struct Staged* one = malloc(sizeof *one);
  *one = (struct Staged){MPI_REQUEST_NULL, malloc(bytes), device, bytes, staged};
  return staged = one;
}

int MPIX_Query_cuda_support(void) { return 1; }

// Fairlead takes the library that has this function for the host.
int PMPI_Get_library_version(char* version, int* length) {
  __typeof__(&PMPI_Get_library_version) in_host;
  FIND(in_host, RTLD_NEXT, __func__);
  return in_host(version, length);
}

int PMPI_Isend(const void* data, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm, MPI_Request* request) {
  __typeof__(&PMPI_Isend) in_host;
  FIND(in_host, RTLD_NEXT, __func__);
  if (type != MPI_BYTE || !is_on_device(data)) return in_host(data, count, type, to, tag, comm, request);
  struct Staged* one = stage("sends", NULL, count);
  copy(one->host, data, count);
  const int result = in_host(one->host, count, type, to, tag, comm, request);
  one->request = *request;
  return result;
}

int PMPI_Irecv(void* data, int count, MPI_Datatype type, int from, int tag, MPI_Comm comm, MPI_Request* request) {
  __typeof__(&PMPI_Irecv) in_host;
  FIND(in_host, RTLD_NEXT, __func__);
  if (type != MPI_BYTE || !is_on_device(data)) return in_host(data, count, type, from, tag, comm, request);
  struct Staged* one = stage("receives", data, count);
  const int result = in_host(one->host, count, type, from, tag, comm, request);
  one->request = *request;
  return result;
}

int PMPI_Test(MPI_Request* request, int* done, MPI_Status* status) {
  static __typeof__(&PMPI_Test) in_host;
  if (in_host == NULL) FIND(in_host, RTLD_NEXT, __func__);
  struct Staged** place = &staged;
  while (*place != NULL && (*place)->request != *request) place = &(*place)->next;
  const int result = in_host(request, done, status);
  struct Staged* one = *place;
  if (one == NULL || !*done) return result;
  if (one->device != NULL) copy(one->device, one->host, one->bytes);
  *place = one->next;
  free(one->host);
  free(one);
  return result;
}
