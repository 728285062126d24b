#pragma once

#include <ucs/async/async_fwd.h>
#include <uct/api/uct.h>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "base/clock.h"
#include "devices.h"
#include "fairlead/transport.h"
#include "gate.h"
#include "library.h"
#include "wire.h"

namespace fairlead::ucx {

using Endpoint = Owned<uct_ep, uct_ep_destroy>;

/// This UCX has no driver for the device, which is no fault.
struct Unserved : std::exception {};

/// Is called from within UCX, where no endpoint may be made or destroyed.
class Listener {
 public:
  virtual void on_hello(View message) = 0;
  /// The header is whole and `body` has its length, but nothing else has been checked.
  virtual void on_packet(const Header& header, View body) = 0;
  virtual void on_error(uct_ep_h endpoint, ucs_status_t status) = 0;

 protected:
  ~Listener() = default;
};

/// One device, opened through UCX's transport layer, UCT. Its protocol layer is not used: that one picks devices and
/// stripes by itself, and cannot be made to let go of a buffer.
///
/// Data travels between pairs of endpoints, which learn each other's addresses through the *door*: an interface that
/// anyone can reach. For TCP that is the same interface, and for an adapter it is one of datagrams.
class Port {
 public:
  Port(const Device& device, const fairlead_job& job, Listener& listener);
  Port(const Port&) = delete;
  Port& operator=(const Port&) = delete;

  const Device& device() const { return device_; }
  const Address& address() const { return address_; }
  const uct_iface_attr_t& limits() const { return limits_; }
  std::size_t max_fragment() const { return max_fragment_; }
  uct_component_h component() const { return component_; }
  uct_md_h domain() const { return domain_.get(); }
  bool registers_gpu_memory() const { return registers_gpu_memory_; }

  bool reaches(const Address& address, bool on_this_node) const;
  Endpoint make_endpoint(Opaque& its_address);
  ucs_status_t join(uct_ep_h endpoint, const Hello& peer);
  /// Ends an endpoint that `make_endpoint` gave. Its reads may still complete later, and may land until they are
  /// unpinned.
  void retire(Endpoint endpoint);
  Endpoint open_door_of(const Address& address);

  /// Where to put the body of the next packet: max_fragment bytes, aligned to 8.
  std::byte* body() { return reinterpret_cast<std::byte*>(packet_.data()) + kBodyOffset; }
  /// On success, UCX has no more need of `body()`.
  ucs_status_t send(uct_ep_h endpoint, const Header& header);
  static ucs_status_t send(uct_ep_h door, const Hello& hello);

  unsigned progress();

 private:
  static constexpr std::size_t kBodyOffset = 8 + sizeof(Header);
  using Interface = Owned<uct_iface, uct_iface_close>;

  void open_domain(const fairlead_job& job);
  std::string first_served(const std::vector<std::string>& transports) const;
  Interface open_interface(const std::string& transport, const fairlead_job& job);
  void describe_self(const std::string& transport);
  void guard(const fairlead_job& job);
  void unwrap(View packet);
  void do_chores();

  Device device_;
  Listener& listener_;
  std::size_t max_fragment_;
  std::size_t lead_ = 0;  ///< Idle bytes before the Header, which with UCX's own header make 8.
  std::vector<std::uint64_t> packet_;
  Owned<ucs_async_context_t, ucs_async_context_destroy> chores_;
  Clock::time_point chores_done_;
  uct_component_h component_ = nullptr;
  Owned<uct_md, uct_md_close> domain_;
  Owned<uct_worker, uct_worker_destroy> worker_;
  Interface data_;
  Interface datagrams_;
  std::optional<Gate> gate_;       ///< Only for TCP.
  std::vector<Endpoint> retired_;  ///< An adapter's, until their work has been flushed.
  uct_iface_h door_ = nullptr;
  uct_iface_attr_t limits_{};
  Address address_;
  bool registers_gpu_memory_ = false;
};

}  // namespace fairlead::ucx
