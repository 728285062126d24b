#include "interpose/transfers.h"

#include <utility>

#include "base/clock.h"

namespace fairlead::interpose {

void send_buffered(Communicator& on, int peer, const Envelope& envelope, const Buffer& buffer) {
  host::BufferedSends& buffered = runtime->buffered_for(on);
  const host::CommunicatorRef communicator = &on;
  const LayoutRef layout = buffer.layout;
  // Other threads run during a copy from a device, so that must not come between the check for room and the send.
  auto copy = is_on_gpu(buffer) ? runtime->copy_of(buffer) : nullptr;
  if (buffer.bytes > buffered.room()) {
    // An earlier message may have been received, with word of that still on its way.
    constexpr Seconds kPatience{1};
    const Clock::time_point start = Clock::now();
    runtime->wait_until(
        [&] { return buffer.bytes <= buffered.room() || buffered.is_empty() || since(start) > kPatience; });
  }
  if (buffer.bytes > buffered.room()) {
    throw host::Failure{
        on.errors, MPI_ERR_BUFFER,
        concat("the message has ", buffer.bytes, " bytes, and the attached buffer has room for ", buffered.room())};
  }
  buffered.send(peer, envelope, copy ? std::move(copy) : runtime->copy_of(buffer), buffer.bytes);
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
