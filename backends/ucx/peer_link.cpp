#include "peer_link.h"

#include <algorithm>
#include <utility>

namespace fairlead::ucx {

void Link::call(const Address& address) {
  close();
  address_ = address;
  ++serial_;
  try {
    endpoint_ = port_.make_endpoint(endpoint_address_);
    owes_hello_ = true;
  } catch (const std::runtime_error& error) {
    fail(error.what());
  }
}

void Link::hear(const Hello& hello) {
  const bool answers_this = is_open() && hello.answers == serial_;
  if (hello.serial == bound_to_) {
    if (answers_this) become_ready();
    return;
  }
  const bool is_free = is_open() && bound_to_ == 0;
  if (hello.serial < heard_ || (hello.serial == heard_ && !(is_free && answers_this))) return;
  heard_ = hello.serial;
  if (!is_free) call(hello.address);
  // An endpoint that is bound to an earlier one of ours is spent. The peer makes another when it hears of this one.
  if (is_open() && (hello.answers == 0 || (is_free && answers_this))) bind(hello);
}

void Link::bind(const Hello& hello) {
  bound_to_ = hello.serial;
  const ucs_status_t status = port_.join(endpoint(), hello);
  if (status != UCS_OK) fail(describe(status));
  owes_hello_ = true;
  if (hello.answers != 0) become_ready();
}

void Link::become_ready() {
  if (ready_) return;
  ready_ = owes_packet_ = true;
  owes_hello_ = false;  // The packet says as much.
}

bool Link::admit(const Header& header) {
  if (header.pass != job_.key + serial_ || bound_to_ == 0) return false;
  peer_is_ready_ = true;
  become_ready();
  return true;
}

void Link::note_error(uct_ep_h endpoint, ucs_status_t status) {
  if (endpoint == door_.get()) door_failed_ = true;
  const bool matters = endpoint == endpoint_.get() || (endpoint == door_.get() && is_open() && !ready_);
  if (matters) took(status);
}

void Link::advance() {
  if (!fault_.empty()) return;
  if (owes_hello_) say_hello();
  if (owes_packet_) send(Kind::kNothing, 0);
  if (peer_is_ready_ && port_.device().is_tcp()) door_.reset();
}

void Link::say_hello() {
  try {
    if (!door_) {
      door_failed_ = false;
      door_ = port_.open_door_of(address_);
    }
    const Hello hello{job_.key, job_.rank, peer_, serial_, bound_to_, endpoint_address_, port_.address()};
    owes_hello_ = !took(Port::send(door_.get(), hello));
  } catch (const std::runtime_error& error) {
    fail(error.what());
  }
}

void Link::close() {
  port_.retire(std::move(endpoint_));
  // TCP backs off for minutes on a dead link, so each handshake gets a new socket. Datagrams just carry on.
  if (port_.device().is_tcp() || door_failed_) door_.reset();
  bound_to_ = 0;
  ready_ = peer_is_ready_ = owes_hello_ = owes_packet_ = false;
  fault_.clear();
}

bool Link::send(Kind kind, std::size_t bytes) {
  if (!is_ready()) return false;
  const Header header{job_.key + bound_to_, job_.rank, static_cast<std::uint32_t>(bytes),
                      static_cast<std::uint32_t>(kind)};
  if (!took(port_.send(endpoint(), header))) return false;
  owes_packet_ = false;
  return true;
}

bool Link::send(Kind kind, View body) {
  std::ranges::copy(body, port_.body());
  return send(kind, body.size());
}

bool Link::took(ucs_status_t status) {
  if (!UCS_STATUS_IS_ERR(status)) return true;
  if (status != UCS_ERR_NO_RESOURCE) fail(describe(status));
  return false;
}

void Link::fail(const std::string& why) {
  if (fault_.empty()) fault_ = why;
}

}  // namespace fairlead::ucx
