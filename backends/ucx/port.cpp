#include "port.h"

#include <algorithm>
#include <chrono>
#include <cstring>
#include <memory>
#include <span>

#include "base/text.h"
#include "tuning.h"

namespace fairlead::ucx {
namespace {

constexpr std::size_t kEngineHeader = 64;
constexpr std::size_t kTcpPayload = 64 << 10;
constexpr std::size_t kAdapterPayload = 8 << 10;
constexpr std::size_t kRoomForUcx = 40;  ///< In a segment, for the largest of its headers: that of rc_mlx5.
/// How often to accept connections and run timers, which costs a system call.
constexpr std::chrono::microseconds kChoresInterval{500};

/// UCX's own, which it puts at an aligned address.
std::size_t header_bytes(const std::string& transport) {
  return transport == "tcp" ? 5 : transport == "rc_mlx5" ? 2 : 1;
}

std::vector<uct_component_h> components() {
  uct_component_h* list = nullptr;
  unsigned count = 0;
  check(uct_query_components(&list, &count), "list its components");
  const Owned<uct_component_h, uct_release_component_list> owner(list);
  return {list, list + count};
}

uct_component_h component_named(std::string_view name) {
  for (uct_component_h component : components()) {
    uct_component_attr_t attributes{};
    attributes.field_mask = UCT_COMPONENT_ATTR_FIELD_NAME;
    if (uct_component_query(component, &attributes) == UCS_OK && attributes.name == name) return component;
  }
  throw Unserved();
}

ucs_status_t send_copy(uct_ep_h endpoint, std::uint8_t id, View message) {
  const auto pack = [](void* into, void* from) {
    const View& bytes = *static_cast<const View*>(from);
    std::memcpy(into, bytes.data(), bytes.size());
    return bytes.size();
  };
  const ssize_t sent = uct_ep_am_bcopy(endpoint, id, pack, &message, 0);
  return sent < 0 ? static_cast<ucs_status_t>(sent) : UCS_OK;
}

Endpoint create(const uct_ep_params_t& params) {
  uct_ep_h endpoint = nullptr;
  check(uct_ep_create(&params, &endpoint), "make an endpoint");
  return Endpoint(endpoint);
}

/// Cancels an endpoint's work, unless its queue is full. rc_mlx5 crashes if it finds a completion, and no endpoint for
/// it.
bool may_be_destroyed(const Endpoint& endpoint) {
  const ucs_status_t status = uct_ep_flush(endpoint.get(), UCT_FLUSH_FLAG_CANCEL, nullptr);
  return status != UCS_INPROGRESS && status != UCS_ERR_NO_RESOURCE;
}

/// Where UCX cannot pin its receive buffers, it tries again for ever.
void require_room_to_pin(uct_md_h domain) {
  const auto trial = std::make_unique_for_overwrite<std::byte[]>(kPinnedBytes);
  uct_mem_h pinned = nullptr;
  if (uct_md_mem_reg(domain, trial.get(), kPinnedBytes, UCT_MD_MEM_ACCESS_LOCAL_WRITE, &pinned) != UCS_OK) {
    throw std::runtime_error(concat("cannot pin ", kPinnedBytes >> 10, " KiB for its queues"));
  }
  uct_md_mem_dereg(domain, pinned);
}

const uct_device_addr_t* as_device(const Opaque& bytes) { return reinterpret_cast<const uct_device_addr_t*>(&bytes); }
const uct_iface_addr_t* as_door(const Opaque& bytes) { return reinterpret_cast<const uct_iface_addr_t*>(&bytes); }

}  // namespace

Port::Port(const Device& device, const fairlead_job& job, Listener& listener)
    : device_(device),
      listener_(listener),
      max_fragment_((device.is_tcp() ? kTcpPayload : kAdapterPayload) + kEngineHeader),
      packet_((kBodyOffset + max_fragment_) / 8) {
  // Polled, so that UCX starts no thread for this port, and does nothing between two calls.
  ucs_async_context_t* chores = nullptr;
  check(ucs_async_context_create(UCS_ASYNC_MODE_POLL, &chores), "make a context");
  chores_.reset(chores);
  open_domain(job);
  uct_worker_h worker = nullptr;
  check(uct_worker_create(chores, UCS_THREAD_MODE_SERIALIZED, &worker), "make a worker");
  worker_.reset(worker);

  const std::string transport = device.is_tcp() ? "tcp" : first_served(device.transports);
  lead_ = 8 - header_bytes(transport);
  if (!device.is_tcp()) {
    require_room_to_pin(domain());
    datagrams_ = open_interface(first_served({"ud_verbs", "ud_mlx5"}), job);
  }
  data_ = open_interface(transport, job);
  door_ = device.is_tcp() ? data_.get() : datagrams_.get();
  describe_self(transport);
  if (device.is_tcp()) guard(job);

  const auto hello = [](void* self, void* data, std::size_t bytes, unsigned) noexcept {
    static_cast<Port*>(self)->listener_.on_hello(view_of(data, bytes));
    return UCS_OK;
  };
  const auto packet = [](void* self, void* data, std::size_t bytes, unsigned) noexcept {
    static_cast<Port*>(self)->unwrap(view_of(data, bytes));
    return UCS_OK;
  };
  check(uct_iface_set_am_handler(door_, kHelloId, hello, this, 0), "take a handler");
  check(uct_iface_set_am_handler(data_.get(), kPacketId, packet, this, 0), "take a handler");
  uct_iface_progress_enable(data_.get(), UCT_PROGRESS_SEND | UCT_PROGRESS_RECV);
  if (datagrams_) uct_iface_progress_enable(door_, UCT_PROGRESS_SEND | UCT_PROGRESS_RECV);
}

void Port::open_domain(const fairlead_job& job) {
  component_ = component_named(device_.is_tcp() ? "tcp" : "ib");
  uct_md_config_t* config = nullptr;
  check(uct_md_config_read(component_, nullptr, nullptr, &config), "read its settings");
  const Owned<uct_md_config_t, uct_config_release> owner(config);
  tune_domain(config, device_, job);
  const std::string name = device_.is_tcp() ? "tcp" : device_.name.substr(0, device_.name.find(':'));
  uct_md_h domain = nullptr;
  const ucs_status_t status = uct_md_open(component_, name.c_str(), config, &domain);
  if (status == UCS_ERR_NO_DEVICE || status == UCS_ERR_UNSUPPORTED) throw Unserved();
  check(status, "open the device");
  domain_.reset(domain);
  uct_md_attr_t attributes{};
  check(uct_md_query(domain, &attributes), "describe the device");
  if (attributes.rkey_packed_size > sizeof(Opaque)) {
    throw std::runtime_error("this UCX has memory keys that are too long");
  }
  registers_gpu_memory_ = !device_.is_tcp() && (attributes.cap.reg_mem_types & UCS_BIT(UCS_MEMORY_TYPE_CUDA)) != 0;
}

std::string Port::first_served(const std::vector<std::string>& transports) const {
  uct_tl_resource_desc_t* list = nullptr;
  unsigned count = 0;
  check(uct_md_query_tl_resources(domain(), &list, &count), "list its transports");
  const Owned<uct_tl_resource_desc_t, uct_release_tl_resource_list> owner(list);
  for (const std::string& transport : transports) {
    for (const uct_tl_resource_desc_t& served : std::span(list, count)) {
      if (served.tl_name == transport && served.dev_name == device_.name) return transport;
    }
  }
  throw Unserved();
}

Port::Interface Port::open_interface(const std::string& transport, const fairlead_job& job) {
  uct_iface_config_t* config = nullptr;
  check(uct_md_iface_config_read(domain(), transport.c_str(), nullptr, nullptr, &config), "read its settings");
  const Owned<uct_iface_config_t, uct_config_release> owner(config);
  tune_interface(config, transport, kBodyOffset + max_fragment_ + kRoomForUcx, job);
  uct_iface_params_t params{};
  params.field_mask = UCT_IFACE_PARAM_FIELD_OPEN_MODE | UCT_IFACE_PARAM_FIELD_DEVICE |
                      UCT_IFACE_PARAM_FIELD_ERR_HANDLER | UCT_IFACE_PARAM_FIELD_ERR_HANDLER_ARG;
  params.open_mode = UCT_IFACE_OPEN_MODE_DEVICE;
  params.mode.device.tl_name = transport.c_str();
  params.mode.device.dev_name = device_.name.c_str();
  params.err_handler_arg = &listener_;
  params.err_handler = [](void* listener, uct_ep_h endpoint, ucs_status_t status) noexcept {
    static_cast<Listener*>(listener)->on_error(endpoint, status);
    return UCS_OK;
  };
  uct_iface_h interface = nullptr;
  check(uct_iface_open(domain(), worker_.get(), &params, config, &interface), concat("open ", transport));
  return Interface(interface);
}

void Port::describe_self(const std::string& transport) {
  uct_iface_attr_t door{};
  check(uct_iface_query(data_.get(), &limits_), "describe the device");
  check(uct_iface_query(door_, &door), "describe the device");
  if (std::max({limits_.device_addr_len, limits_.ep_addr_len, door.device_addr_len, door.iface_addr_len}) >
      sizeof(Opaque)) {
    throw std::runtime_error("this UCX has addresses that are too long");
  }
  if (door.cap.am.max_bcopy < sizeof(Hello) || limits_.cap.am.max_bcopy < lead_ + sizeof(Header) + max_fragment_) {
    throw std::runtime_error("its packets are too small; raise its MTU, or UCX's segment size");
  }
  transport.copy(address_.transport.data(), address_.transport.size());
  address_.ip = device_.ip;
  const auto device_address = [](uct_iface_h interface, Opaque& into) {
    check(uct_iface_get_device_address(interface, reinterpret_cast<uct_device_addr_t*>(&into)), "tell its address");
  };
  device_address(data_.get(), address_.device);
  device_address(door_, address_.door_device);
  check(uct_iface_get_address(door_, reinterpret_cast<uct_iface_addr_t*>(&address_.door)), "tell its address");
}

void Port::guard(const fairlead_job& job) {
  int epoll = -1;
  check(uct_iface_event_fd_get(data_.get(), &epoll), "tell its sockets");
  in_port_t port = 0;
  std::memcpy(&port, address_.door.data(), sizeof port);
  gate_.emplace(epoll, device_.ip, port, job);
}

bool Port::reaches(const Address& address, bool on_this_node) const {
  if (address.transport != address_.transport) return false;
  if (!device_.is_tcp()) {
    return uct_iface_is_reachable(door_, as_device(address.door_device), as_door(address.door)) != 0;
  }
  if (!in_subnet(device_.ip, address.ip)) return false;
  // A container bridge has the same address on every node.
  return on_this_node || std::ranges::none_of(ip_interfaces(), [&](const IpInterface& interface) {
           return std::ranges::any_of(interface.addresses,
                                      [&](const IpAddress& own) { return own.same_as(address.ip); });
         });
}

Endpoint Port::make_endpoint(Opaque& its_address) {
  // Without the link's route, UCX would connect by the default one, or fail and leak a socket. On soft-RoCE the
  // hello would fail, and UCX aborts when a datagram does.
  if (!device_.is_live()) throw std::runtime_error("the link is down");
  uct_ep_params_t params{};
  params.field_mask = UCT_EP_PARAM_FIELD_IFACE;
  params.iface = data_.get();
  Endpoint endpoint = create(params);
  check(uct_ep_get_address(endpoint.get(), reinterpret_cast<uct_ep_addr_t*>(&its_address)), "tell its address");
  return endpoint;
}

ucs_status_t Port::join(uct_ep_h endpoint, const Hello& peer) {
  const ucs_status_t status = uct_ep_connect_to_ep(endpoint, as_device(peer.address.device),
                                                   reinterpret_cast<const uct_ep_addr_t*>(&peer.endpoint));
  if (gate_) gate_->hold_dialed();
  return status;
}

void Port::retire(Endpoint endpoint) {
  if (endpoint && !device_.is_tcp() && !may_be_destroyed(endpoint)) retired_.push_back(std::move(endpoint));
}

Endpoint Port::open_door_of(const Address& address) {
  uct_ep_params_t params{};
  params.field_mask = UCT_EP_PARAM_FIELD_IFACE | UCT_EP_PARAM_FIELD_DEV_ADDR | UCT_EP_PARAM_FIELD_IFACE_ADDR;
  params.iface = door_;
  params.dev_addr = as_device(address.door_device);
  params.iface_addr = as_door(address.door);
  Endpoint door = create(params);
  if (gate_) gate_->hold_dialed();
  return door;
}

ucs_status_t Port::send(uct_ep_h endpoint, const Header& header) {
  std::memcpy(body() - sizeof header, &header, sizeof header);
  // Padded, so that the next packet in a stream is aligned too.
  const View packet(body() - sizeof header - lead_, body() + (header.bytes + 7) / 8 * 8);
  if (packet.size() > limits_.cap.am.max_short) return send_copy(endpoint, kPacketId, packet);
  std::uint64_t first = 0;
  std::memcpy(&first, packet.data(), sizeof first);
  const View rest = packet.subspan(sizeof first);
  return uct_ep_am_short(endpoint, kPacketId, first, rest.data(), static_cast<unsigned>(rest.size()));
}

ucs_status_t Port::send(uct_ep_h door, const Hello& hello) { return send_copy(door, kHelloId, view_of(hello)); }

void Port::unwrap(View packet) {
  if (packet.size() < lead_ + sizeof(Header)) return;
  const Header header = *parse<Header>(packet.subspan(lead_, sizeof(Header)));
  const View body = packet.subspan(lead_ + sizeof(Header));
  if (header.bytes <= std::min(body.size(), max_fragment_)) listener_.on_packet(header, body.first(header.bytes));
}

unsigned Port::progress() {
  const unsigned events = uct_worker_progress(worker_.get());
  if (gate_ && events != 0) gate_->keep_holding();
  if (const Clock::time_point now = Clock::now(); now - chores_done_ > kChoresInterval) {
    chores_done_ = now;
    do_chores();
  }
  return events;
}

void Port::do_chores() {
  std::erase_if(retired_, may_be_destroyed);
  if (!gate_) return ucs_async_poll(chores_.get());
  if (gate_->has_callers()) {
    ucs_async_poll(chores_.get());
    gate_->hold_accepted();
  }
  gate_->advance();
}

}  // namespace fairlead::ucx
