/* A memory plugin recognises memory that is not the host's, and copies, packs and reduces it.
 *
 * Calls come from one thread at a time, and none but `open` and `close` may wait for the program or for a peer.
 * Work that is started ends in any order.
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

/* Where the bytes of a datatype lie. Elements follow each other at `extent`, without end, and their bytes form the
 * packed stream. Distances are between first bytes in the stream, and wrap if they are negative. */
typedef struct fairlead_layout_node {
  uint64_t size; /* of an element; never 0 */
  uint64_t extent;
  uint64_t blocks; /* in an element; 0 if that is one run of bytes */
  /* Equal blocks have `block_bytes` each, and hold elements of node `child`; or one run, if that is 0. They lie
   * `stride` apart if `table` is 0, and otherwise where the `blocks` words from that one on say.
   * Unequal blocks have `block_bytes` 0, and `table` is the first word of their fairlead_layout_blocks. */
  uint64_t block_bytes;
  uint64_t child;
  uint64_t stride;
  uint64_t table;
} fairlead_layout_node;

typedef struct fairlead_layout_block {
  uint64_t start; /* in the element's stream */
  uint64_t displacement;
  uint64_t child;
} fairlead_layout_block;

/* Nodes and tables are named by the index of their first word. The outermost node is at word 0. */
typedef struct fairlead_layout {
  uint64_t id; /* never used for other words in this process, so a plugin may keep a copy of them */
  const uint64_t* words;
  size_t word_count;
  size_t grain; /* a power of two up to 16 that divides every length and distance */
} fairlead_layout;

typedef enum fairlead_operator {
  FAIRLEAD_SUM,
  FAIRLEAD_PRODUCT,
  FAIRLEAD_MIN,
  FAIRLEAD_MAX,
  FAIRLEAD_LOGICAL_AND,
  FAIRLEAD_LOGICAL_OR,
  FAIRLEAD_LOGICAL_XOR,
  FAIRLEAD_BIT_AND,
  FAIRLEAD_BIT_OR,
  FAIRLEAD_BIT_XOR,
  FAIRLEAD_MIN_LOC,
  FAIRLEAD_MAX_LOC
} fairlead_operator;

typedef enum fairlead_scalar {
  FAIRLEAD_INT8,
  FAIRLEAD_INT16,
  FAIRLEAD_INT32,
  FAIRLEAD_INT64,
  FAIRLEAD_INT128,
  FAIRLEAD_UINT8,
  FAIRLEAD_UINT16,
  FAIRLEAD_UINT32,
  FAIRLEAD_UINT64,
  FAIRLEAD_UINT128,
  FAIRLEAD_FLOAT,
  FAIRLEAD_DOUBLE,
  FAIRLEAD_LONG_DOUBLE,
  FAIRLEAD_QUAD,
  FAIRLEAD_COMPLEX_FLOAT,
  FAIRLEAD_COMPLEX_DOUBLE,
  FAIRLEAD_COMPLEX_LONG_DOUBLE,
  FAIRLEAD_COMPLEX_QUAD,
  FAIRLEAD_BOOL,
  FAIRLEAD_LOGICAL8,
  FAIRLEAD_LOGICAL16,
  FAIRLEAD_LOGICAL32,
  FAIRLEAD_LOGICAL64,
  FAIRLEAD_LOGICAL128,
  FAIRLEAD_BYTE,
  FAIRLEAD_INT16_INT32, /* from here on, a value and its location, with no hole between or after them */
  FAIRLEAD_INT32_INT32,
  FAIRLEAD_INT64_INT32,
  FAIRLEAD_INT64_INT64,
  FAIRLEAD_FLOAT_INT32,
  FAIRLEAD_DOUBLE_INT32,
  FAIRLEAD_LONG_DOUBLE_INT32,
  FAIRLEAD_FLOAT_FLOAT,
  FAIRLEAD_DOUBLE_DOUBLE
} fairlead_scalar;

/* Where a GPU sits. The caller zeroes it and sets `size`. */
typedef struct fairlead_gpu_info {
  size_t size;
  char sysfs_device[256]; /* its PCI function, as in /sys/bus/pci/devices/0000:07:00.0; empty if unknown */
  int is_on_cpu_link;     /* nonzero if NVLink-C2C or its like joins it to its CPU */
} fairlead_gpu_info;

typedef struct fairlead_memory {
  size_t size;
  /* Starting costs of a copy between this memory and the host's. The pace holds where `locate` tells no better. */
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

  /* The rest may be NULL. A call that takes a token returns nonzero if it has started, and then ends as a copy does.
   * If it declines, for any reason, the engine does the work by way of `copy`. */

  /* Copy `bytes` (at least 1) of a layout's stream from `offset` on. `first` is the stream's first byte, in GPU memory.
   * `packed` is in memory of any kind. `layout` is valid only during the call. */
  int (*pack)(fairlead_memory_state* state, void* packed, const void* first, const fairlead_layout* layout,
              size_t offset, size_t bytes, void* token);
  int (*unpack)(fairlead_memory_state* state, const void* packed, void* first, const fairlead_layout* layout,
                size_t offset, size_t bytes, void* token);
  /* Whether `reduce` takes that pair, which MPI allows, and gives the bits that docs/plugins.md asks for. */
  int (*can_reduce)(fairlead_memory_state* state, fairlead_operator op, fairlead_scalar scalar);
  /* out[i] = left[i] op right[i] for `count` (at least 1) packed elements, in memories of any kind and alignment.
   * `out` may be `left` or `right`. */
  int (*reduce)(fairlead_memory_state* state, fairlead_operator op, fairlead_scalar scalar, const void* left,
                const void* right, void* out, size_t count, void* token);
  /* Memory on the device that holds `near`, aligned to 256 bytes; or NULL if there is none left. */
  void* (*allocate_scratch)(fairlead_memory_state* state, const void* near, size_t bytes);
  void (*free_scratch)(fairlead_memory_state* state, void* scratch);
  /* Whether the CPU may touch this GPU memory too, as it may managed memory. */
  int (*is_shared_with_cpu)(fairlead_memory_state* state, const void* address);
  /* Tells of the GPU that holds this GPU memory. */
  void (*locate)(fairlead_memory_state* state, const void* address, fairlead_gpu_info* info);
  /* A number for the GPU allocation that holds `address`, which no other gets in this process, and its bounds.
   * 0 if there is none, or if its pages could change while it keeps the number. */
  uint64_t (*find_allocation)(fairlead_memory_state* state, const void* address, const void** base, size_t* bytes);
  /* A dma-buf of the whole host pages around that GPU memory, as a descriptor that the caller closes; or -1. */
  int (*export_dma_buf)(fairlead_memory_state* state, const void* data, size_t bytes);
} fairlead_memory;

#ifdef __cplusplus
}
#endif
#endif
