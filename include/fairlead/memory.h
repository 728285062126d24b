/* A memory plugin recognises memory that is not the host's, and copies to and from it.
 *
 * Calls come from one thread at a time, and none but `open` and `close` may block.
 */
#ifndef FAIRLEAD_MEMORY_H
#define FAIRLEAD_MEMORY_H

#include "fairlead/plugin.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct fairlead_memory_state fairlead_memory_state;

/* A copy has ended. `error` is NULL if it succeeded. */
typedef void (*fairlead_copy_done)(void* context, void* token, const char* error);

typedef struct fairlead_memory {
  size_t size;
  /* Starting costs of a copy between this memory and the host's. */
  double latency_seconds;
  double bytes_per_second;
  /* NULL and a reason if the plugin cannot work here. A device that appears later is no reason to fail. */
  fairlead_memory_state* (*open)(fairlead_reason* why);
  void (*close)(fairlead_memory_state* state);
  fairlead_memory_kind (*classify)(fairlead_memory_state* state, const void* address);
  /* Host memory that `copy` is fast with, or NULL if there is none left. */
  void* (*allocate_staging)(fairlead_memory_state* state, size_t bytes);
  void (*free_staging)(fairlead_memory_state* state, void* staging);
  /* Starts a copy between memories of any kind. `poll` reports its end, once. */
  void (*copy)(fairlead_memory_state* state, void* to, const void* from, size_t bytes, void* token);
  /* Returns the number of copies that it reported. */
  int (*poll)(fairlead_memory_state* state, fairlead_copy_done done, void* context);
} fairlead_memory;

#ifdef __cplusplus
}
#endif
#endif
