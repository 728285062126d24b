#include "gate.h"

#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <array>
#include <cerrno>
#include <cinttypes>
#include <filesystem>
#include <stdexcept>
#include <utility>

#include "base/text.h"

namespace fairlead::ucx {
namespace {

/// Silent connections beyond those that the job's ranks could make. Past this, the oldest is closed.
constexpr std::size_t kMostStrangers = 128;

int find_listener(const IpAddress& ip, in_port_t port) {
  int found = -1;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd")) {
    const int socket = std::stoi(entry.path().filename());
    int listens = 0;
    sockaddr_in6 address{};  // Version 4 keeps its family and port in the same places.
    auto* any = reinterpret_cast<sockaddr*>(&address);
    socklen_t flag_size = sizeof listens, address_size = sizeof address;
    if (getsockopt(socket, SOL_SOCKET, SO_ACCEPTCONN, &listens, &flag_size) != 0 || listens == 0) continue;
    if (getsockname(socket, any, &address_size) != 0) continue;
    if (address.sin6_family != ip.family() || address.sin6_port != port) continue;
    // Rails may share a port's number, and UCX may have taken another of the interface's addresses.
    if (found < 0 || IpAddress::from(*any).same_as(ip)) found = socket;
  }
  if (found < 0) throw std::runtime_error("cannot find UCX's port, to guard it");
  return found;
}

bool is_still(int socket, ino_t inode) {
  struct stat status {};
  return fstat(socket, &status) == 0 && status.st_ino == inode;
}

}  // namespace

Gate::Gate(int epoll, const IpAddress& ip, in_port_t port, const fairlead_job& job)
    : epoll_(epoll),
      listener_(find_listener(ip, port)),
      key_(job.key),
      most_unvetted_(kMostStrangers + 2 * static_cast<std::size_t>(job.ranks)),
      epoll_listing_(std::fopen(concat("/proc/self/fdinfo/", epoll).c_str(), "re")) {
  if (!epoll_listing_) throw std::runtime_error("cannot read /proc/self/fdinfo, to guard UCX's port");
  if (!sees_new_sockets()) throw std::runtime_error("/proc/self/fdinfo does not list UCX's sockets, to guard its port");
  // UCX accepts all that wait in one go, and stops listening for good if that takes the last descriptor.
  listen(listener_, static_cast<int>(most_unvetted_));
}

// Some sandboxes have the file, and not its lines. Every caller would then get in.
bool Gate::sees_new_sockets() {
  epoll_event nothing{};
  epoll_ctl(epoll_, EPOLL_CTL_ADD, listener_, &nothing);
  const bool sees = !new_sockets().empty();
  epoll_ctl(epoll_, EPOLL_CTL_DEL, listener_, nullptr);
  return sees;
}

Gate::~Gate() {
  for (Held& accepted : accepted_) shut_out(accepted);
}

bool Gate::has_callers() const {
  pollfd question{listener_, POLLIN, 0};
  return poll(&question, 1, 0) > 0;
}

std::vector<Gate::Held> Gate::new_sockets() {
  std::vector<Held> found;
  std::fflush(epoll_listing_.get());  // Or else rewinding would keep the old listing.
  std::fseek(epoll_listing_.get(), 0, SEEK_SET);
  for (std::array<char, 256> line{}; std::fgets(line.data(), line.size(), epoll_listing_.get()) != nullptr;) {
    Held entry;
    std::uint32_t events = 0;
    std::uint64_t data = 0;
    struct stat status {};
    if (std::sscanf(line.data(), "tfd: %d events: %x data: %" SCNx64, &entry.socket, &events, &data) != 3) continue;
    if (fstat(entry.socket, &status) != 0) continue;
    entry.inode = status.st_ino;
    entry.watch = {events, {.u64 = data}};
    if (std::exchange(seen_[entry.socket], entry.inode) != entry.inode) found.push_back(entry);
  }
  return found;
}

void Gate::hold_accepted() {
  for (const Held& accepted : new_sockets()) {
    epoll_ctl(epoll_, EPOLL_CTL_DEL, accepted.socket, nullptr);
    accepted_.push_back(accepted);
  }
}

void Gate::hold_dialed() {
  for (const Held& dialed : new_sockets()) {
    mute(dialed);
    dialed_.push_back(dialed);
  }
}

void Gate::keep_holding() const {
  for (const Held& dialed : dialed_) {
    if (is_still(dialed.socket, dialed.inode)) mute(dialed);
  }
}

// It stays in the set, as UCX may close it at any time, and aborts if it is not there.
void Gate::mute(const Held& dialed) const {
  epoll_event nothing{0, dialed.watch.data};
  epoll_ctl(epoll_, EPOLL_CTL_MOD, dialed.socket, &nothing);
}

void Gate::advance() {
  std::vector<Held> waiting;
  for (Held& dialed : dialed_) {
    if (!introduce(dialed)) waiting.push_back(dialed);
  }
  dialed_ = std::exchange(waiting, {});
  for (Held& accepted : accepted_) {
    if (!vet(accepted)) waiting.push_back(accepted);
  }
  accepted_ = std::move(waiting);
  for (; accepted_.size() > most_unvetted_; accepted_.erase(accepted_.begin())) shut_out(accepted_.front());
}

bool Gate::introduce(Held& dialed) const {
  if (!is_still(dialed.socket, dialed.inode)) return true;
  pollfd question{dialed.socket, POLLOUT, 0};
  if (poll(&question, 1, 0) <= 0) return false;
  // A send would take away the error, which is for UCX to report.
  if (question.revents == POLLOUT) {
    send(dialed.socket, &key_, sizeof key_, MSG_DONTWAIT | MSG_NOSIGNAL);
    dialed.watch.events |= EPOLLIN;  // UCX wants this once it is connected. If it has asked already, it will not again.
  }
  epoll_ctl(epoll_, EPOLL_CTL_MOD, dialed.socket, &dialed.watch);
  return true;
}

bool Gate::vet(Held& accepted) const {
  auto* rest = reinterpret_cast<char*>(&accepted.key) + accepted.key_bytes;
  const ssize_t received = recv(accepted.socket, rest, sizeof key_ - accepted.key_bytes, MSG_DONTWAIT);
  if (received < 0 && (errno == EAGAIN || errno == EINTR)) return false;
  if (received > 0) accepted.key_bytes += received;
  if (received > 0 && accepted.key_bytes < sizeof key_) return false;
  if (received > 0 && accepted.key == key_) {
    epoll_ctl(epoll_, EPOLL_CTL_ADD, accepted.socket, &accepted.watch);
  } else {
    shut_out(accepted);
  }
  return true;
}

// UCX owns the socket. It finds the stream empty and ended, and closes it.
void Gate::shut_out(Held& accepted) const {
  shutdown(accepted.socket, SHUT_RDWR);  // From here on, the kernel answers data with a reset.
  for (std::array<char, 4096> waste{}; recv(accepted.socket, waste.data(), waste.size(), MSG_DONTWAIT) > 0;) {
  }
  epoll_ctl(epoll_, EPOLL_CTL_ADD, accepted.socket, &accepted.watch);
}

}  // namespace fairlead::ucx
