// The first bytes of a connection to a ucx rail over TCP. An input is how they are cut, how they end, and the bytes.

#include <sys/socket.h>
#include <unistd.h>

#include <cstdlib>
#include <string_view>

#include "ucx/gate.h"

using namespace fairlead;

namespace {

constexpr std::string_view kKey = "Job key!";
constexpr IpAddress kLoopback{4, 8, {127, 0, 0, 1}};

void require(bool condition) {
  if (!condition) std::abort();
}

/// Nobody calls it: a gate only has to find it.
in_port_t open_listener() {
  const int listener = socket(AF_INET, SOCK_STREAM, 0);
  sockaddr_storage address = kLoopback.with_port(0);
  socklen_t bytes = sizeof address;
  auto* any = reinterpret_cast<sockaddr*>(&address);
  require(bind(listener, any, bytes) == 0 && listen(listener, 1) == 0 && getsockname(listener, any, &bytes) == 0);
  return reinterpret_cast<sockaddr_in*>(&address)->sin_port;
}

fairlead_job job_with_key() {
  fairlead_job job{};
  kKey.copy(reinterpret_cast<char*>(&job.key), sizeof job.key);
  return job;
}

/// Reads as UCX does, only when its epoll set says so.
void read_on(int epoll, std::string& heard) {
  epoll_event event{};
  std::array<char, 256> part{};
  for (ssize_t bytes = 0; epoll_wait(epoll, &event, 1, 0) == 1; heard.append(part.data(), bytes)) {
    bytes = recv(event.data.fd, part.data(), part.size(), 0);
    if (bytes <= 0) return;
  }
}

}  // namespace

/// UCX hears all that follows the key, and nothing of any other stream.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const int kEpoll = epoll_create1(0);
  static ucx::Gate gate(kEpoll, kLoopback, open_listener(), job_with_key());
  if (size < 2) return 0;
  const std::size_t part = 1 + data[0];
  const bool ends_before_a_look = data[1] % 2 != 0;
  const std::string_view stream(reinterpret_cast<const char*>(data) + 2, size - 2);

  std::array<int, 2> ends{};
  require(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends.data()) == 0);
  const auto [caller, accepted] = ends;
  epoll_event watch{EPOLLIN, {.u64 = 0}};
  watch.data.fd = accepted;
  epoll_ctl(kEpoll, EPOLL_CTL_ADD, accepted, &watch);
  gate.hold_accepted();

  std::string heard;
  const std::size_t step = ends_before_a_look ? stream.size() : part;
  for (std::size_t sent = 0; sent < stream.size(); sent += step) {
    send(caller, stream.data() + sent, std::min(step, stream.size() - sent), MSG_NOSIGNAL);
    if (!ends_before_a_look) gate.advance();
    read_on(kEpoll, heard);
  }
  close(caller);
  for (int look = 0; look < 2; ++look) gate.advance();
  read_on(kEpoll, heard);

  require(heard == (stream.starts_with(kKey) ? stream.substr(kKey.size()) : ""));
  require(epoll_ctl(kEpoll, EPOLL_CTL_DEL, accepted, nullptr) == 0);  // UCX aborts if it is not there.
  close(accepted);
  return 0;
}
