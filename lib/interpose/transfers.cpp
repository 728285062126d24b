#include "interpose/transfers.h"

namespace fairlead::interpose {

void send_buffered(Communicator& on, int peer, const Envelope& envelope, const Buffer& buffer) {
  host::BufferedSends& buffered = runtime->buffered;
  while (buffer.bytes > buffered.room() && runtime->progress(true)) {
  }
  if (buffer.bytes > buffered.room()) {
    fail(on.errors.comm, MPI_ERR_BUFFER, "the message has ", buffer.bytes,
         " bytes, and the attached buffer has room for ", buffered.room());
  }
  buffered.send(peer, envelope, runtime->copy_of(buffer), buffer.bytes);
}

host::Failure truncation(const Receive& receive, const Communicator& on) {
  return {on.errors, MPI_ERR_TRUNCATE,
          concat("the message from rank ", receive.found.source, " with tag ", receive.found.tag, " has ",
                 receive.message_bytes, " bytes, and the receive has room for ", receive.buffer.bytes)};
}

host::Failure collective_truncation(const Communicator& on) {
  return {on.errors, MPI_ERR_TRUNCATE, "a rank sent more than this one has room for"};
}

}  // namespace fairlead::interpose
