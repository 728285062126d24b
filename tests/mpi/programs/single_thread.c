// A program that asks for no threads pays for no lock, and is told the level that it asked for. Two ranks.
#include <dlfcn.h>
#include <pthread.h>
#include <string.h>

#include "harness.h"

static _Thread_local bool watching;
static int locks_by_fairlead;

// Takes the place of the C library's function for the whole process.
int pthread_mutex_lock(pthread_mutex_t* mutex) {
  static int (*real)(pthread_mutex_t*);
  Dl_info caller;
  if (real == NULL) real = dlsym(RTLD_NEXT, "pthread_mutex_lock");
  if (watching && dladdr(__builtin_return_address(0), &caller)) {
    locks_by_fairlead += strstr(caller.dli_fname, "libfairlead") != NULL;
  }
  return real(mutex);
}

CASE(messages_take_no_mutex) {
  ring_of_all_sizes(WORLD);
  watching = true;
  ring_of_all_sizes(WORLD);
  watching = false;
  CHECK_EQ(locks_by_fairlead, 0);
}

CASE(the_thread_level_stays_single) {
  int level;
  MPI_Query_thread(&level);
  CHECK_EQ(level, MPI_THREAD_SINGLE);
}
