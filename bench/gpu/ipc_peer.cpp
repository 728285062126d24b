#include "ipc_peer.h"

#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>
#include <optional>
#include <string>

#include "base/error.h"
#include "gpu/program.h"

namespace fairlead::bench {
namespace {

/// Empty until a read has ended; then its error, if any.
using Outcome = std::optional<std::string>;

std::vector<std::byte> receive_from(int socket) {
  std::vector<std::byte> message(64 << 10);
  const ssize_t bytes = recv(socket, message.data(), message.size(), 0);
  if (bytes <= 0) throw Error("the second process has ended early");
  message.resize(bytes);
  return message;
}

}  // namespace

IpcPeer::IpcPeer(std::size_t bytes) : table_(*static_cast<const fairlead_transport*>(fairlead_plugin_entry()->table)) {
  std::array<int, 2> sockets{};
  if (socketpair(AF_UNIX, SOCK_SEQPACKET, 0, sockets.data()) != 0) throw Error("cannot make a pair of sockets");
  child_ = fork();
  if (child_ < 0) throw Error("cannot start a second process");
  socket_ = sockets[child_ == 0 ? 0 : 1];
  close(sockets[child_ == 0 ? 1 : 0]);
  if (child_ != 0) return;
  try {
    if (test::start_driver().empty()) serve(bytes);
  } catch (const Error& error) {
    warn(error.what());
  }
  std::_Exit(0);
}

IpcPeer::~IpcPeer() {
  if (rail_ != nullptr) table_.close(rail_);
  close(socket_);
  waitpid(child_, nullptr, 0);
}

void IpcPeer::open_rail(std::int32_t rank) {
  job_.size = sizeof job_;
  job_.rank = rank;
  job_.ranks = job_.node_size = static_cast<std::int32_t>(members_.size());
  job_.node_members = members_.data();
  job_.setting = [](void*, const char* name) -> const char* { return std::getenv(name); };
  job_.warn = [](void*, const char* text) { warn(text); };
  events_.size = sizeof events_;
  events_.read_done = [](void*, void* token, const char* error) {
    *static_cast<Outcome*>(token) = error == nullptr ? "" : error;
  };
  info_.size = sizeof info_;
  fairlead_reason why{};
  rail_ = table_.open(&job_, 0, &events_, &info_, &why);
  if (rail_ == nullptr) throw Error("cannot open the rail: ", why.text);
}

void IpcPeer::serve(std::size_t bytes) {
  const test::OwnContext context;
  const test::Memory memory(test::Kind::kDevice, bytes);
  CALL_DRIVER(cuMemsetD8, memory.address(), 0, bytes);
  CALL_DRIVER(cuStreamSynchronize, nullptr);
  open_rail(1);
  // The key of a first message would have the reader open and close the handle for every read. A job does that once.
  fairlead_exposure exposure{};
  for (int message = 0; message < 2; ++message) {
    if (table_.expose(rail_, memory.data(), bytes, FAIRLEAD_MEMORY_GPU, &exposure) == 0) {
      throw Error("cannot expose GPU memory");
    }
  }
  send(socket_, info_.address, info_.address_bytes, MSG_NOSIGNAL);
  send(socket_, exposure.key, exposure.key_bytes, MSG_NOSIGNAL);
  char nothing = 0;
  recv(socket_, &nothing, 1, 0);  // Until the other end is closed.
  table_.close(rail_);
}

void IpcPeer::read(void* into, std::size_t bytes) {
  if (rail_ == nullptr) {
    open_rail(0);
    const std::vector<std::byte> address = receive_from(socket_);
    key_ = receive_from(socket_);
    connection_ = table_.connect(rail_, 1, address.data(), address.size());
    if (connection_ == nullptr) throw Error("cannot connect to the second process");
  }
  Outcome outcome;
  table_.read(connection_, key_.data(), key_.size(), 0, into, bytes, FAIRLEAD_MEMORY_GPU, &outcome);
  while (!outcome) table_.poll(rail_);
  if (!outcome->empty()) throw Error("cannot read the second process's memory: ", *outcome);
}

}  // namespace fairlead::bench
