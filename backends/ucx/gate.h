#pragma once

#include <netinet/in.h>
#include <sys/epoll.h>
#include <sys/types.h>

#include <cstdint>
#include <cstdio>
#include <unordered_map>
#include <vector>

#include "fairlead/transport.h"
#include "library.h"
#include "transport/devices.h"

namespace fairlead::ucx {

/// Keeps strangers from a TCP interface of UCX, which acts on any stream that starts with a fixed greeting, and checks
/// none of the lengths and addresses in it.
///
/// Each connection starts with the job's key, ahead of what UCX sends. UCX has no hook for that, but it touches a new
/// socket only when its epoll set says so. The gate hides the socket there until the key has been sent or received.
class Gate {
 public:
  /// Throws a std::runtime_error if it cannot find UCX's sockets.
  Gate(int epoll, const IpAddress& ip, in_port_t port, const fairlead_job& job);
  Gate(const Gate&) = delete;
  Gate& operator=(const Gate&) = delete;
  /// Must come before the interface is closed.
  ~Gate();

  /// Whether a connection waits for UCX to accept it.
  bool has_callers() const;
  /// One of these must follow each call in which UCX may accept or connect, before UCX makes progress.
  void hold_accepted();
  void hold_dialed();
  /// Must follow each progress that had events: when the peer's call crosses one of its own, UCX watches that anew.
  void keep_holding() const;
  /// Gives UCX the sockets whose key has passed, and shuts out those with a wrong one.
  void advance();

 private:
  struct Held {
    int socket = -1;
    ino_t inode = 0;
    epoll_event watch{};  ///< What UCX had asked for.
    std::size_t key_bytes = 0;
    std::uint64_t key = 0;  ///< As far as it has been received.
  };

  std::vector<Held> new_sockets();
  bool sees_new_sockets();
  void mute(const Held& dialed) const;
  /// These return true when the socket is no longer held.
  bool introduce(Held& dialed) const;
  bool vet(Held& accepted) const;
  void shut_out(Held& accepted) const;

  int epoll_;
  int listener_;
  std::uint64_t key_;
  std::size_t most_unvetted_;
  Owned<std::FILE, std::fclose> epoll_listing_;  ///< Kept open, as the process may run out of descriptors.
  std::unordered_map<int, ino_t> seen_;
  std::vector<Held> accepted_;
  std::vector<Held> dialed_;
};

}  // namespace fairlead::ucx
