#include "rail.h"

#include <chrono>
#include <cstring>
#include <thread>

#include "base/clock.h"

namespace fairlead::mpi {
namespace {

constexpr int kPostedReceives = 8;
/// Only a send whose receiver has gone takes this long to finish.
constexpr std::chrono::seconds kClosingPatience{2};

}  // namespace

Rail::Rail(const fairlead_pipe& pipe, const fairlead_events& events) : commons_{pipe, events, {}, {}} {
  for (int i = 0; i < kPostedReceives; ++i) post(commons_.packets.take(kMaxFragment));
}

Rail::~Rail() {
  for (const Packet& packet : posted_) commons_.pipe.cancel(commons_.pipe.context, packet.ticket);
  for (Connection* connection : commons_.busy) connection->cancel_reads();
  const Clock::time_point start = Clock::now();
  for (reap(); !commons_.busy.empty() && since(start) < kClosingPatience; reap()) std::this_thread::yield();
  for (Connection* connection : commons_.busy) connection->abandon_sends();
}

void Rail::post(Packet& packet) {
  const fairlead_pipe& pipe = commons_.pipe;
  packet.ticket = pipe.receive(pipe.context, FAIRLEAD_ANY_PEER, kPacketTag, packet.data.get(), kMaxPacket);
  posted_.push_back(packet);
}

int Rail::poll() {
  int taken = 0;
  while (taken < kPostedReceives && take_oldest()) {
    ++taken;
    // A test that fails sends the host to the kernel. That must not delay the reply to a lone packet.
    if (!in_burst_) {
      in_burst_ = true;
      return taken;
    }
  }
  in_burst_ = taken != 0;
  return commons_.busy.empty() ? taken : taken + reap();
}

bool Rail::take_oldest() {
  Packet& packet = posted_.front();
  std::int32_t peer = 0;
  std::size_t bytes = 0;
  if (commons_.pipe.test(commons_.pipe.context, packet.ticket, &peer, &bytes) == 0) return false;
  posted_.pop_front();
  handle(peer, packet.data.get(), bytes);
  post(packet);
  return true;
}

void Rail::handle(std::int32_t peer, const std::byte* packet, std::size_t bytes) {
  const fairlead_events& events = commons_.events;
  const auto holds = [&](Content content) { return packet[bytes - 1] == static_cast<std::byte>(content); };
  if (bytes > sizeof(Content) && holds(Content::kFragment)) {
    events.arrived(events.context, peer, packet, bytes - sizeof(Content));
  } else if (bytes == sizeof(Request) + sizeof(Content) && holds(Content::kRequest)) {
    Request request;
    std::memcpy(&request, packet, sizeof request);
    connection_to(peer).answer(exposures_.find(request));
  } else {
    events.failed(events.context, peer, "it sent a malformed packet");
  }
}

int Rail::reap() {
  int reaped = 0;
  // By index, as a handler may make another connection busy.
  for (std::size_t i = 0; i < commons_.busy.size(); ++i) {  // NOLINT(modernize-loop-convert)
    Connection& connection = *commons_.busy[i];
    reaped += connection.reap_sends();
    reaped += connection.reap_reads();
  }
  std::erase_if(commons_.busy, [](Connection* connection) { return connection->retire(); });
  return reaped;
}

}  // namespace fairlead::mpi
