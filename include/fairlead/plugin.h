/* What every Fairlead plugin has in common.
 *
 * A plugin is a shared object named KIND-NAME.so (transport-shm.so) that exports fairlead_plugin_entry. Every table
 * starts with its own size and only grows: a reader uses no member that lies past that size.
 */
#ifndef FAIRLEAD_PLUGIN_H
#define FAIRLEAD_PLUGIN_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum fairlead_plugin_kind {
  FAIRLEAD_PLUGIN_TRANSPORT = 1, /* table: fairlead_transport */
  FAIRLEAD_PLUGIN_MEMORY = 2,    /* table: fairlead_memory */
  FAIRLEAD_PLUGIN_SELECTOR = 3,  /* table: private to one version of Fairlead */
  FAIRLEAD_PLUGIN_OBSERVER = 4,  /* table: private to one version of Fairlead */
  FAIRLEAD_PLUGIN_DISCOVERY = 5  /* table: private to one version of Fairlead */
} fairlead_plugin_kind;

typedef enum fairlead_memory_kind {
  FAIRLEAD_MEMORY_HOST = 0,
  FAIRLEAD_MEMORY_GPU = 1, /* the CPU cannot touch it */
  FAIRLEAD_MEMORY_CXL = 2
} fairlead_memory_kind;

/* Why a call failed, for the user to read: the cause and, if there is one, the cure. Ends with a NUL. */
typedef struct fairlead_reason {
  char text[512];
} fairlead_reason;

typedef struct fairlead_plugin {
  size_t size;
  fairlead_plugin_kind kind;
  const char* name;    /* NAME in the file's name: lower-case letters, digits and underscores */
  const char* summary; /* one line for `fairlead info` */
  const void* table;
} fairlead_plugin;

__attribute__((visibility("default"))) const fairlead_plugin* fairlead_plugin_entry(void);

#ifdef __cplusplus
}
#endif
#endif
