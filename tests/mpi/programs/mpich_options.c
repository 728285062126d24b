// Preloaded into MPICH's ranks, to give it what the tests ask of Open MPI by options.
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define EXPORTED __attribute__((visibility("default")))

// Python loads MPI and its UCX out of the reach of RTLD_NEXT.
static void* in_ucx(const char* name) { return dlsym(dlopen("libucp.so.0", RTLD_LAZY | RTLD_NOLOAD), name); }

// UCX's variables are for Fairlead's transport, so the host, which starts first, gets its own.
EXPORTED int ucp_config_read(const char* prefix, const char* file, void** config) {
  static int calls;
  const int result = ((__typeof__(&ucp_config_read))in_ucx("ucp_config_read"))(prefix, file, config);
  int (*modify)(void*, const char*, const char*) = in_ucx("ucp_config_modify");
  if (result == 0 && calls++ == 0 && getenv("HOST_UCX_TLS") != NULL) {
    modify(*config, "TLS", getenv("HOST_UCX_TLS"));
    modify(*config, "NET_DEVICES", getenv("HOST_UCX_NET_DEVICES"));
  }
  return result;
}

// MPICH never gives up its core, so with more ranks than cores each of its messages would take a time slice.
EXPORTED unsigned ucp_worker_progress(void* worker) {
  static unsigned (*progress)(void*);
  static void* hosts_worker;
  static _Thread_local unsigned idle_calls;
  if (progress == NULL) {
    hosts_worker = getenv("HOST_YIELDS") != NULL ? worker : NULL;
    progress = in_ucx("ucp_worker_progress");
  }
  const unsigned events = progress(worker);
  if (worker == hosts_worker && events == 0 && ++idle_calls % 16 == 0) sched_yield();
  return events;
}

// Over TCP, MPICH 4.0 alone often hangs in MPI_Finalize: one rank's flush waits for another that has stopped polling.
// The endpoints go with their worker instead, after the launcher's barrier.
EXPORTED void* ucp_disconnect_nb(void* endpoint) {
  if (getenv("HOST_SKIPS_DISCONNECT") != NULL) return NULL;
  return ((__typeof__(&ucp_disconnect_nb))in_ucx("ucp_disconnect_nb"))(endpoint);
}

// Refused /dev/shm, MPICH keeps its own segments in /tmp.
EXPORTED int mkstemp(char* pattern) {
  if (getenv("HOST_AVOIDS_DEV_SHM") == NULL || strncmp(pattern, "/dev/shm/mpich", 14) != 0) return mkostemp(pattern, 0);
  errno = EACCES;
  return -1;
}

// MPICH 5 has no such fallback.
static const char* segment_path(const char* name, char* path) {
  const int is_moved = getenv("HOST_AVOIDS_DEV_SHM") != NULL && strstr(name, "mpich_") != NULL;
  snprintf(path, PATH_MAX, "%s/%s", is_moved ? "/tmp" : "/dev/shm", name);
  return path;
}

EXPORTED int shm_open(const char* name, int flags, mode_t mode) {
  return open(segment_path(name, (char[PATH_MAX]){0}), flags | O_CLOEXEC, mode);
}

EXPORTED int shm_unlink(const char* name) { return unlink(segment_path(name, (char[PATH_MAX]){0})); }
