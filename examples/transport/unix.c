/* A whole transport, with only the calls that are required: each fragment is one datagram on a Unix socket.
 * It reaches the ranks of one node. docs/plugins.md says how to build and test it.
 */
#include <errno.h>
#include <fairlead/transport.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

enum { kMaxFragment = 16 << 10, kMostArrivalsInOnePoll = 32 };

typedef struct {
  uint64_t job_key; /* Any process may write to the socket, but only this job's ranks know the key. */
  int64_t sender;
  char fragment[kMaxFragment];
} Datagram;

/* Each has its own socket, so that a peer that does not poll fills no buffer but its own. */
struct fairlead_connection {
  fairlead_connection* next;
  int socket;
  int32_t peer;
  size_t held_bytes; /* `commit` cannot fail, so a datagram waits here until the kernel takes it. */
  int is_lost;
  Datagram datagram;
};

struct fairlead_rail {
  const fairlead_job* job;
  const fairlead_events* events;
  uint64_t address;
  int socket;
  fairlead_connection* connections;
  Datagram datagram;
};

static int new_socket(void) { return socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0); }

/* A name that starts with a NUL is no file, so a killed job leaves nothing behind. */
static struct sockaddr_un name_of(uint64_t address) {
  struct sockaddr_un name = {.sun_family = AF_UNIX};
  snprintf(name.sun_path + 1, sizeof name.sun_path - 1, "fairlead-unix-%016" PRIx64, address);
  return name;
}

static int start_listening(fairlead_rail* rail) {
  rail->socket = new_socket();
  if (rail->socket < 0 || getrandom(&rail->address, sizeof rail->address, 0) < 0) return 0;
  const struct sockaddr_un name = name_of(rail->address);
  return bind(rail->socket, (const struct sockaddr*)&name, sizeof name) == 0;
}

static uint32_t count_devices(fairlead_reason* why) {
  (void)why;
  return 1;
}

static void close_rail(fairlead_rail* rail) {
  while (rail->connections != NULL) {
    fairlead_connection* connection = rail->connections;
    rail->connections = connection->next;
    close(connection->socket);
    free(connection);
  }
  if (rail->socket >= 0) close(rail->socket);
  free(rail);
}

static fairlead_rail* open_rail(const fairlead_job* job, uint32_t device, const fairlead_events* events,
                                fairlead_rail_info* info, fairlead_reason* why) {
  (void)device;
  fairlead_rail* rail = calloc(1, sizeof *rail);
  if (rail == NULL || !start_listening(rail)) {
    snprintf(why->text, sizeof why->text, "cannot make a Unix socket: %s", strerror(errno));
    if (rail != NULL) close_rail(rail);
    return NULL;
  }
  rail->job = job;
  rail->events = events;
  info->device = "socket";
  info->address = &rail->address;
  info->address_bytes = sizeof rail->address;
  info->max_fragment = kMaxFragment;
  info->latency_seconds = 5e-6;
  info->bytes_per_second = 2e9;
  return rail;
}

/* Addresses are random, so that of a peer on another node leads nowhere here. */
static fairlead_connection* connect_to(fairlead_rail* rail, int32_t peer, const void* address, size_t address_bytes) {
  uint64_t theirs = 0;
  if (address_bytes != sizeof theirs) return NULL;
  memcpy(&theirs, address, sizeof theirs);
  const struct sockaddr_un name = name_of(theirs);

  fairlead_connection* connection = calloc(1, sizeof *connection);
  if (connection == NULL) return NULL;
  connection->socket = new_socket();
  if (connect(connection->socket, (const struct sockaddr*)&name, sizeof name) != 0) {
    if (connection->socket >= 0) close(connection->socket);
    free(connection);
    return NULL;
  }
  connection->peer = peer;
  connection->datagram.job_key = rail->job->key;
  connection->datagram.sender = rail->job->rank;
  connection->next = rail->connections;
  rail->connections = connection;
  return connection;
}

/* Returns 0, or why the kernel did not take the datagram. */
static int send_held(fairlead_connection* connection) {
  if (send(connection->socket, &connection->datagram, connection->held_bytes, MSG_NOSIGNAL) < 0) return errno;
  connection->held_bytes = 0;
  return 0;
}

static void* reserve(fairlead_connection* connection, size_t bytes) {
  (void)bytes;
  return connection->held_bytes == 0 ? connection->datagram.fragment : NULL;
}

/* After an error `poll` tries again, as only it may report one. */
static void commit(fairlead_connection* connection, size_t bytes) {
  connection->held_bytes = offsetof(Datagram, fragment) + bytes;
  send_held(connection);
}

static int poll_connections(fairlead_rail* rail) {
  int done = 0;
  for (fairlead_connection* connection = rail->connections; connection != NULL; connection = connection->next) {
    if (connection->held_bytes == 0 || connection->is_lost) continue;
    const int error = send_held(connection);
    if (error == EAGAIN) continue;
    ++done;
    connection->is_lost = error != 0;
    if (connection->is_lost) rail->events->failed(rail->events->context, connection->peer, strerror(error));
  }
  return done;
}

static int poll_arrivals(fairlead_rail* rail) {
  const ssize_t header_bytes = offsetof(Datagram, fragment);
  Datagram* datagram = &rail->datagram;
  int done = 0;
  for (; done < kMostArrivalsInOnePoll; ++done) {
    const ssize_t bytes = recv(rail->socket, datagram, sizeof *datagram, 0);
    if (bytes < 0) break;
    if (bytes <= header_bytes || datagram->job_key != rail->job->key) continue;
    rail->events->arrived(rail->events->context, (int32_t)datagram->sender, datagram->fragment,
                          (size_t)(bytes - header_bytes));
  }
  return done;
}

static int poll_rail(fairlead_rail* rail) { return poll_connections(rail) + poll_arrivals(rail); }

const fairlead_plugin* fairlead_plugin_entry(void) {
  static const fairlead_transport table = {
      .size = sizeof table,
      .devices = count_devices,
      .open = open_rail,
      .close = close_rail,
      .connect = connect_to,
      .reserve = reserve,
      .commit = commit,
      .poll = poll_rail,
  };
  static const fairlead_plugin plugin = {sizeof plugin, FAIRLEAD_PLUGIN_TRANSPORT, "unix",
                                         "an example: datagrams on Unix sockets", &table};
  return &plugin;
}
