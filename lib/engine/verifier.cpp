#include "engine/verifier.h"

#include <algorithm>
#include <boost/crc.hpp>

#include "base/error.h"
#include "engine/phrases.h"
#include "engine/stamp.h"

namespace fairlead {
namespace {

/// CRC-64/XZ. The envelope is in it, so that a message that matched wrongly is found too.
std::uint64_t checksum_of(const Envelope& envelope, const Buffer& payload) {
  boost::crc_optimal<64, 0x42F0E1EBA9EA3693, ~0ULL, ~0ULL, true, true> crc;
  crc.process_bytes(&envelope, sizeof envelope);
  std::array<std::byte, 4096> packed;
  for (std::size_t offset = 0; offset < payload.bytes; offset += packed.size()) {
    const std::size_t bytes = std::min(packed.size(), payload.bytes - offset);
    payload.pack(offset, packed.data(), bytes);
    crc.process_bytes(packed.data(), bytes);
  }
  return crc.checksum();
}

Buffer room_in(std::vector<std::byte>& memory, std::size_t bytes) {
  memory.resize(bytes);
  return Buffer::of(memory.data(), bytes);
}

}  // namespace

Verifier::Check& Verifier::begin(Operation& callers) {
  callers.continuation = nullptr;
  callers.done = callers.cancelled = false;
  Check& check = checks_[&callers];
  check.verifier = this;
  return check;
}

void Verifier::start(Send& send, int peer, const Route* route) {
  if (!is_reported(send.envelope)) return sender_.start(directory_[peer], send, route);
  Check& check = begin(send);
  check.callers_send = &send;
  send.peer = peer;
  check.send.envelope = send.envelope;
  check.send.buffer = send.buffer;
  check.send.synchronous = send.synchronous;
  check.send.nonblocking = send.nonblocking;
  if (!is_on_gpu(send.buffer)) check.checksum = checksum_of(send.envelope, send.buffer);
  sender_.start(directory_[peer], check.send, route);
  await(check, check.send, Check::Step::kPayload);
}

void Verifier::start(Receive& receive, Arrival* claimed) {
  const auto post = [&](Receive& one) { claimed != nullptr ? receiver_.start(one, *claimed) : receiver_.start(one); };
  if (!is_reported(claimed != nullptr ? claimed->envelope : receive.envelope)) return post(receive);
  Check& check = begin(receive);
  check.callers_receive = &receive;
  receive.message_bytes = 0;
  check.receive.envelope = receive.envelope;
  check.receive.buffer = receive.consumer != nullptr ? room_in(check.on_host, receive.buffer.bytes) : receive.buffer;
  post(check.receive);
  await(check, check.receive, Check::Step::kPayload);
}

void Verifier::cancel(Send& send) {
  const auto found = checks_.find(&send);
  if (found == checks_.end()) return sender_.cancel(send);
  if (found->second.step == Check::Step::kPayload) sender_.cancel(found->second.send);
}

void Verifier::cancel(Receive& receive) {
  const auto found = checks_.find(&receive);
  if (found == checks_.end()) return receiver_.cancel(receive);
  if (found->second.step == Check::Step::kPayload) receiver_.cancel(found->second.receive);
}

void Verifier::await(Check& check, Operation& operation, Check::Step step) {
  check.step = step;
  if (operation.done) return advance(check);
  operation.continuation = &check;
}

void Verifier::advance(Check& check) {
  const bool sends = check.callers_send != nullptr;
  switch (check.step) {
    case Check::Step::kPayload:
      return take_payload(check);
    case Check::Step::kCopy:
      check.checksum = checksum_of(sends ? check.send.envelope : check.receive.found, check.copy.buffer);
      return sends ? send_stamp(check) : receive_stamp(check);
    case Check::Step::kStamp:
      if (!sends) compare(check);
      return end(check);
  }
}

void Verifier::take_payload(Check& check) {
  Buffer payload = check.twin().buffer;
  if (check.twin().cancelled) {
    check.callers().cancelled = true;
    return end(check);
  }
  if (Receive* callers = check.callers_receive) {
    callers->found = check.receive.found;
    callers->message_bytes = check.receive.message_bytes;
    callers->peer = check.receive.peer;
    payload.bytes = check.receive.received_bytes();
  }
  if (is_on_gpu(payload)) {
    check.copy.from = payload;
    check.copy.buffer = room_in(check.on_host, payload.bytes);
    copier_.start(check.copy);
    return await(check, check.copy, Check::Step::kCopy);
  }
  if (check.callers_send != nullptr) return send_stamp(check);
  check.checksum = checksum_of(check.receive.found, payload);
  receive_stamp(check);
}

void Verifier::send_stamp(Check& check) {
  Send& send = check.send;
  check.stamp.checksum = check.checksum;
  describe_route(rails_, send.route).copy(check.stamp.route.data(), check.stamp.route.size() - 1);
  send.envelope = envelope_of_stamp(config_.rank, send.number);
  send.buffer = Buffer::of(&check.stamp, sizeof check.stamp);
  send.synchronous = false;
  sender_.start(directory_[send.peer], send, nullptr);
  await(check, send, Check::Step::kStamp);
}

void Verifier::receive_stamp(Check& check) {
  Receive& receive = check.receive;
  receive.envelope = envelope_of_stamp(receive.peer, receive.number);
  receive.buffer = Buffer::of(&check.stamp, sizeof check.stamp);
  receiver_.start(receive);
  await(check, receive, Check::Step::kStamp);
}

// A message that was cut short cannot be checked, and is an error of its own.
void Verifier::compare(Check& check) const {
  const Receive& receive = *check.callers_receive;
  if (!receive.truncated() && check.checksum != check.stamp.checksum) {
    check.stamp.route.back() = '\0';
    fatal(concat("a message changed on its way from rank ", receive.peer, " to rank ", config_.rank, ": ",
                 receive.message_bytes, " bytes ", describe_envelope(config_, receive.found), ", by ",
                 check.stamp.route.data(),
                 ". Either the program wrote to its buffer before the call had ended, or that route is faulty"));
  }
  if (receive.consumer != nullptr && receive.received_bytes() != 0) {
    receive.consumer->consume(0, check.on_host.data(), receive.received_bytes());
  }
}

void Verifier::end(Check& check) {
  Operation& callers = check.callers();
  checks_.erase(&callers);
  completions_.finish(callers);
}

}  // namespace fairlead
