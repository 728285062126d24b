#pragma once

#include <cstdint>
#include <string>

#include "port.h"
#include "wire.h"

namespace fairlead::ucx {

/// An endpoint, and the handshake that joins it to one of the peer's. Either side may start it at any time, or both.
///
/// Each side says hello with its endpoint's address, and binds to the one that it hears. It is ready once it knows that
/// the other has bound too, as an adapter would take a peer that has not for a dead one. An endpoint is bound only
/// once, so nothing that was meant for an earlier one can reach it. Over TCP it has a socket of its own, which ends
/// with it.
class Link {
 public:
  Link(Port& port, const fairlead_job& job, std::int32_t peer) : port_(port), job_(job), peer_(peer) {}

  bool is_open() const { return endpoint_ != nullptr; }
  bool is_ready() const { return ready_ && fault_.empty(); }
  /// Whether anything may have been sent on it.
  bool has_carried() const { return ready_; }
  /// Empty until it has failed. Then it must be closed.
  const std::string& fault() const { return fault_; }
  /// Only while it is ready.
  uct_ep_h endpoint() const { return endpoint_.get(); }

  void call(const Address& address);
  /// Whether the peer has given up the endpoint that this one is bound to.
  bool is_ended_by(const Hello& hello) const { return bound_to_ != 0 && hello.serial > heard_; }
  void hear(const Hello& hello);
  /// Whether a packet is from the peer, and for this endpoint.
  bool admit(const Header& header);
  void note_error(uct_ep_h endpoint, ucs_status_t status);
  void fail(const std::string& why);
  bool has_work() const { return owes_hello_ || owes_packet_ || (door_ && peer_is_ready_ && port_.device().is_tcp()); }
  void advance();
  /// UCX touches no memory for this link afterwards, but for what is pinned.
  void close();

  /// Sends what is in the port's body. False if the link is full, or has failed.
  bool send(Kind kind, std::size_t bytes);
  bool send(Kind kind, View body);
  /// Whether UCX has taken an operation that returned `status`.
  bool took(ucs_status_t status);

 private:
  void bind(const Hello& hello);
  void become_ready();
  void say_hello();

  Port& port_;
  const fairlead_job& job_;
  std::int32_t peer_;
  Address address_;
  Endpoint door_;
  Endpoint endpoint_;
  Opaque endpoint_address_{};
  std::uint64_t serial_ = 0;
  std::uint64_t heard_ = 0;  ///< The peer's latest serial.
  std::uint64_t bound_to_ = 0;
  bool ready_ = false;
  bool peer_is_ready_ = false;
  bool owes_hello_ = false;
  bool owes_packet_ = false;
  bool door_failed_ = false;
  std::string fault_;
};

}  // namespace fairlead::ucx
