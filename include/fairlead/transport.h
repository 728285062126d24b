/* A transport moves fragments between ranks. Matching, ordering and protocols are not its business.
 *
 * Calls come from one thread at a time, and none but `open` and `close` may block. A rank is a world rank.
 */
#ifndef FAIRLEAD_TRANSPORT_H
#define FAIRLEAD_TRANSPORT_H

#include "fairlead/plugin.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct fairlead_rail fairlead_rail;             /* one open device */
typedef struct fairlead_connection fairlead_connection; /* a rail's way to one peer; the rail owns it */
typedef struct fairlead_ticket fairlead_ticket;         /* a transfer under way in the pipe */

enum {
  FAIRLEAD_ANY_PEER = -1,
  FAIRLEAD_PIPE_TAGS = 8,
  FAIRLEAD_PIPE_MAX_BYTES = 1 << 30,
  FAIRLEAD_MIN_FRAGMENT = 1024, /* the least max_fragment that a rail may have */
  FAIRLEAD_MAX_RAILS = 31
};

/* Messages through the host MPI, with MPI's ordering. Each transport has its own tags, from 0 to
 * FAIRLEAD_PIPE_TAGS - 1. A failure of the pipe ends the job. */
typedef struct fairlead_pipe {
  size_t size;
  void* context;
  /* With `synchronous`, the send finishes only once a receive has matched it. */
  fairlead_ticket* (*send)(void* context, int32_t peer, int32_t tag, const void* data, size_t bytes, int synchronous);
  fairlead_ticket* (*receive)(void* context, int32_t peer, int32_t tag, void* data, size_t capacity);
  /* Nonzero if the transfer has finished, which ends the ticket. For a receive, sets *peer and *bytes. */
  int (*test)(void* context, fairlead_ticket* ticket, int32_t* peer, size_t* bytes);
  /* Ends the ticket of a receive; its buffer is free on return. */
  void (*cancel)(void* context, fairlead_ticket* ticket);
  /* Nonzero if `data` may be in a GPU's memory. */
  int takes_gpu_memory;
} fairlead_pipe;

/* What a rail may know and ask of the job. It stays valid until the rail is closed. */
typedef struct fairlead_job {
  size_t size;
  int32_t rank;
  int32_t ranks;
  uint64_t key; /* random, and the same on every rank */
  /* The ranks on this node, in rising order. With FAIRLEAD_MEETS_ON_NODE, only those that open this transport. */
  const int32_t* node_members;
  int32_t node_size;
  const fairlead_pipe* pipe; /* only with FAIRLEAD_USES_PIPE */
  void* context;
  /* Gives each of node_members the bytes of all. Only within `open`, and only with FAIRLEAD_MEETS_ON_NODE. */
  void (*gather_on_node)(void* context, const void* mine, size_t bytes, void* all);
  /* The value of a setting such as "FAIRLEAD_CXL_PATH", or NULL if there is no such setting. */
  const char* (*setting)(void* context, const char* name);
  void (*warn)(void* context, const char* text);
  /* For a rail that registers GPU memory: as in fairlead_memory. NULL if the rank has no such call. */
  uint64_t (*find_allocation)(void* context, const void* address, const void** base, size_t* bytes);
  int (*export_dma_buf)(void* context, const void* data, size_t bytes);
} fairlead_job;

/* What `poll` reports, and only `poll`. A handler may call anything on the rail but `poll` and `close`. */
typedef struct fairlead_events {
  size_t size;
  void* context;
  /* A fragment, aligned to 8 bytes and valid until return. Those of one connection arrive once, whole and in order. */
  void (*arrived)(void* context, int32_t peer, const void* fragment, size_t bytes);
  /* A read has ended and writes no more. `error` is NULL if it succeeded. */
  void (*read_done)(void* context, void* token, const char* error);
  /* The connection to `peer` is broken, or every one if that is FAIRLEAD_ANY_PEER. Until it is disconnected it is
   * full, or drops what it is given. A peer that does not poll, for however long, is no reason to report this. */
  void (*failed)(void* context, int32_t peer, const char* error);
} fairlead_events;

/* Filled by `open`. The caller zeroes it and sets `size`; the pointers stay valid until the rail is closed. */
typedef struct fairlead_rail_info {
  size_t size;
  const char* device;
  /* What a peer needs for `connect`. With FAIRLEAD_MEETS_ON_NODE or FAIRLEAD_USES_PIPE there is no address. */
  const void* address;
  size_t address_bytes;
  size_t max_fragment;     /* 0 for a rail that only reads; its keys then travel by another */
  uint32_t readable_kinds; /* bit N: `expose` and `read` take fairlead_memory_kind N */
  /* Starting costs of one direction, which hold until something better is measured. */
  double latency_seconds;
  double bytes_per_second;
  double read_latency_seconds;
  double read_bytes_per_second;
  /* The port that its bytes leave by: the network interface if there is one. Rails with the same wire are never
   * striped together. NULL means `device`. */
  const char* wire;
  /* Nonzero if it runs over the kernel's IP stack, where a dead link gives no error for minutes. */
  int rides_ip;
  /* The adapter's PCI function, as in /sys/class/infiniband/mlx5_0/device; or NULL. An adapter that it shows to be far
   * from the rank's GPU is given no GPU memory. */
  const char* sysfs_device;
} fairlead_rail_info;

/* Memory that peers may read. `key` stays valid until the exposure is withdrawn. */
typedef struct fairlead_exposure {
  void* handle;
  const void* key;
  size_t key_bytes;
} fairlead_exposure;

enum {
  FAIRLEAD_MEETS_ON_NODE = 1, /* has one device, which the ranks of a node open together, and reaches only them */
  FAIRLEAD_USES_PIPE = 2      /* has one device, and is opened only if every rank of the job has it */
};

typedef struct fairlead_transport {
  size_t size;
  uint32_t flags;
  /* How many devices could be opened here; if none, says why. Needs no job. */
  uint32_t (*devices)(fairlead_reason* why);
  /* NULL and a reason on failure; with an empty reason the rail is left out quietly. `events` stays valid until the
   * rail is closed. */
  fairlead_rail* (*open)(const fairlead_job* job, uint32_t device, const fairlead_events* events,
                         fairlead_rail_info* info, fairlead_reason* why);
  /* Ends the rail's connections, exposures and reads. Nothing is written to the caller's memory afterwards. */
  void (*close)(fairlead_rail* rail);
  /* NULL if this rail cannot reach that address of `peer`, which is never the caller itself. Once it has succeeded
   * for a peer it is not called again, unless after `disconnect`. Fragments may arrive from a peer before it is
   * connected. A connection that is still being made is full; one that cannot be made ends in `failed`. */
  fairlead_connection* (*connect)(fairlead_rail* rail, int32_t peer, const void* address, size_t address_bytes);
  /* Room for a fragment of 1 to max_fragment bytes, aligned to 8; or NULL if the connection is full for now.
   * The next call on the rail is the `commit` that sends exactly those bytes. */
  void* (*reserve)(fairlead_connection* connection, size_t bytes);
  void (*commit)(fairlead_connection* connection, size_t bytes);
  /* Reports what has happened, and moves what is under way. Returns 0 if there was nothing to do. */
  int (*poll)(fairlead_rail* rail);

  /* These three are NULL in a transport that cannot read a peer's memory. */

  /* Nonzero on success. */
  int (*expose)(fairlead_rail* rail, const void* data, size_t bytes, fairlead_memory_kind kind,
                fairlead_exposure* exposure);
  /* The rail does not touch the memory afterwards, even for a read that a dead link holds up. */
  void (*withdraw)(fairlead_rail* rail, void* handle);
  /* Starts to copy `bytes` (at least 1) from `offset` in a peer's exposure. Always ends in one `read_done`. */
  void (*read)(fairlead_connection* connection, const void* key, size_t key_bytes, size_t offset, void* into,
               size_t bytes, fairlead_memory_kind kind, void* token);

  /* The name by which settings allow or exclude a device, as in `fairlead_rail_info`. It needs no job, and sends
   * nothing. NULL in a transport that has no devices to choose from. */
  const char* (*device_name)(uint32_t device);
  /* Ends a connection without the peer's help; never called from a handler. What it held is lost, and its reads soon
   * end in `read_done`. The peer's connection to this rank may break with it. A transport with addresses that has this
   * call may lose or repeat fragments around a failure, but never damages one: the engine numbers them, sends them
   * again, and reconnects. NULL in a transport whose failure ends the job. */
  void (*disconnect)(fairlead_connection* connection);
  /* Comes before `devices`, for a transport whose devices depend on settings; NULL in others. `setting` is as in
   * `fairlead_job`, and valid until return. Nonzero if the settings name a device, so that having none is news. */
  int (*configure)(void* context, const char* (*setting)(void* context, const char* name));
  /* Comes once, with the first GPU memory that the rank sees, and may revise the costs in `info`. NULL in a transport
   * whose costs do not depend on the GPU. */
  void (*meet_gpu)(fairlead_rail* rail, const void* address, fairlead_rail_info* info);
} fairlead_transport;

#ifdef __cplusplus
}
#endif
#endif
