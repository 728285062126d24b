#include "support/fake_uct.h"

#include <sys/epoll.h>
#include <sys/mman.h>
#include <ucs/async/async_fwd.h>
#include <ucs/debug/log_def.h>
#include <unistd.h>

#include <fstream>
#include <memory>
#include <utility>

#include "base/text.h"

namespace fairlead::test {
namespace {

constexpr std::size_t kLargestPacket = 1 << 17;

struct Interface : uct_iface {
  bool is_datagram = false;
  int listener = -1;
  int epoll = -1;
};

ucs_status_t post(uct_ep_h handle, uct_completion_t* completion = nullptr) {
  auto& endpoint = *static_cast<FakeUct::Endpoint*>(handle);
  if (fake_uct.is_full) return UCS_ERR_NO_RESOURCE;
  if (fake_uct.is_tcp || endpoint.is_datagram) return UCS_OK;
  endpoint.under_way.push_back(completion);
  fake_uct.completion_queue.push_back(endpoint.number);
  return completion != nullptr ? UCS_INPROGRESS : UCS_OK;
}

void complete_oldest(FakeUct::Endpoint& endpoint, ucs_status_t status) {
  uct_completion_t* completion = endpoint.under_way.front();
  endpoint.under_way.pop_front();
  if (completion == nullptr) return;
  completion->status = status;
  if (--completion->count == 0) completion->func(completion);
}

/// So that a sanitizer checks the bytes.
void touch(const void* data, std::size_t bytes) {
  static std::vector<std::byte> copy;
  copy.assign(static_cast<const std::byte*>(data), static_cast<const std::byte*>(data) + bytes);
}

void set_operations(uct_iface_ops_t& ops) {
  ops.ep_am_short = [](uct_ep_h endpoint, std::uint8_t, std::uint64_t, const void* data, unsigned bytes) {
    touch(data, bytes);
    return post(endpoint);
  };
  ops.ep_am_bcopy = [](uct_ep_h endpoint, std::uint8_t, uct_pack_callback_t pack, void* from, unsigned) -> ssize_t {
    static std::vector<std::byte> segment(kLargestPacket);
    const ucs_status_t status = post(endpoint);
    return status != UCS_OK ? ssize_t{status} : static_cast<ssize_t>(pack(segment.data(), from));
  };
  ops.ep_put_zcopy = [](uct_ep_h endpoint, const uct_iov_t* piece, std::size_t, std::uint64_t, uct_rkey_t,
                        uct_completion_t*) {
    touch(piece->buffer, piece->length);
    return post(endpoint);
  };
  ops.ep_get_zcopy = [](uct_ep_h endpoint, const uct_iov_t* piece, std::size_t, std::uint64_t, uct_rkey_t,
                        uct_completion_t* completion) {
    touch(piece->buffer, piece->length);
    return post(endpoint, completion);
  };
  ops.ep_flush = [](uct_ep_h endpoint, unsigned flags, uct_completion_t*) {
    if (fake_uct.is_full) return UCS_ERR_NO_RESOURCE;
    if (static_cast<FakeUct::Endpoint*>(endpoint)->under_way.empty()) return UCS_OK;
    if ((flags & UCT_FLUSH_FLAG_CANCEL) != 0) ++fake_uct.cancellations;
    return UCS_INPROGRESS;
  };
  ops.iface_progress_enable = [](uct_iface_h, unsigned) {};
}

}  // namespace

const ucx::Device& FakeUct::adapter() {
  static const ucx::Device kDevice = [] {
    const std::string state_file = concat("/proc/self/fd/", memfd_create("state", MFD_CLOEXEC));
    std::ofstream(state_file) << "4: ACTIVE\n";
    return ucx::Device{"fake_0:1", "", {"rc_mlx5"}, {}, false, "", state_file};
  }();
  return kDevice;
}

const ucx::Device& FakeUct::interface() {
  static const ucx::Device kDevice{"lo", "lo", {"tcp"}, {4, 8, {127, 0, 0, 1}}, false, "", ""};
  return kDevice;
}

void FakeUct::bring_packet(const ucx::Header& header, ucx::View body) {
  std::vector<std::byte> packet(is_tcp ? 3 : 6);  // With UCX's own header, these make 8.
  for (const ucx::View part : {ucx::view_of(header), body}) packet.insert(packet.end(), part.begin(), part.end());
  bring(ucx::kPacketId, packet);
}

unsigned FakeUct::progress() {
  auto arrived = std::exchange(arrivals, {});
  for (auto& [id, message] : arrived) handlers.at(id).call(handlers.at(id).context, message.data(), message.size(), 0);
  for (; !holds_completions && !completion_queue.empty(); completion_queue.pop_front()) {
    if (const auto found = endpoints.find(completion_queue.front()); found != endpoints.end()) {
      complete_oldest(found->second, UCS_OK);
    } else {
      ++stray_completions;
    }
  }
  return static_cast<unsigned>(arrived.size());
}

}  // namespace fairlead::test

using namespace fairlead;
using namespace fairlead::test;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): releases of UCX differ in them.

const char* ucs_status_string(ucs_status_t) { return "an error"; }
void ucs_log_push_handler(ucs_log_func_t) {}
ucs_status_t ucs_async_context_create(ucs_async_mode_t, ucs_async_context_t**) { return UCS_OK; }
void ucs_async_context_destroy(ucs_async_context_t*) {}
void ucs_async_poll(ucs_async_context_t*) {}

// A component's handle is its name.
ucs_status_t uct_query_components(uct_component_h** list, unsigned* count) {
  static std::array<std::array<char, 4>, 2> names = {{{"ib"}, {"tcp"}}};
  static std::array handles = {reinterpret_cast<uct_component_h>(&names[0]),
                               reinterpret_cast<uct_component_h>(&names[1])};
  *list = handles.data();
  *count = handles.size();
  return UCS_OK;
}
void uct_release_component_list(uct_component_h*) {}
ucs_status_t uct_component_query(uct_component_h component, uct_component_attr_t* attributes) {
  std::string_view(reinterpret_cast<const char*>(component)).copy(attributes->name, sizeof attributes->name);
  return UCS_OK;
}

ucs_status_t uct_md_config_read(uct_component_h, const char*, const char*, uct_md_config_t**) { return UCS_OK; }
ucs_status_t uct_md_iface_config_read(uct_md_h, const char*, const char*, const char*, uct_iface_config_t**) {
  return UCS_OK;
}
ucs_status_t uct_config_modify(void*, const char* name, const char* value) {
  fake_uct.options[name] = value;
  return UCS_OK;
}
void uct_config_release(void*) {}

ucs_status_t uct_md_open(uct_component_h, const char* name, const uct_md_config_t*, uct_md_h*) {
  fake_uct.is_tcp = std::string_view(name) == "tcp";
  return UCS_OK;
}
void uct_md_close(uct_md_h) {}
ucs_status_t uct_md_query(uct_md_h, uct_md_attr_t*) { return UCS_OK; }
ucs_status_t uct_md_query_tl_resources(uct_md_h, uct_tl_resource_desc_t** list, unsigned* count) {
  static std::array<uct_tl_resource_desc_t, 2> served = {
      {{"rc_mlx5", "fake_0:1", UCT_DEVICE_TYPE_NET, 0}, {"ud_verbs", "fake_0:1", UCT_DEVICE_TYPE_NET, 0}}};
  *list = served.data();
  *count = served.size();
  return UCS_OK;
}
void uct_release_tl_resource_list(uct_tl_resource_desc_t*) {}
ucs_status_t uct_md_mem_reg(uct_md_h, void* data, std::size_t, unsigned, uct_mem_h* pin) {
  ++fake_uct.pins;
  *pin = data;
  return UCS_OK;
}
ucs_status_t uct_md_mem_dereg(uct_md_h, uct_mem_h) {
  --fake_uct.pins;
  return UCS_OK;
}
ucs_status_t uct_md_mkey_pack(uct_md_h, uct_mem_h, void*) { return UCS_OK; }
ucs_status_t uct_rkey_unpack(uct_component_h, const void*, uct_rkey_bundle_t*) { return UCS_OK; }
ucs_status_t uct_rkey_release(uct_component_h, const uct_rkey_bundle_t*) { return UCS_OK; }

ucs_status_t uct_worker_create(ucs_async_context_t*, ucs_thread_mode_t, uct_worker_h* worker) {
  *worker = new uct_worker{};
  (*worker)->progress_q.fast_elems[0].cb = [](void*) { return fake_uct.progress(); };
  return UCS_OK;
}
void uct_worker_destroy(uct_worker_h worker) { delete worker; }

ucs_status_t uct_iface_open(uct_md_h, uct_worker_h, const uct_iface_params_t* params, const uct_iface_config_t*,
                            uct_iface_h* handle) {
  auto interface = std::make_unique<Interface>();
  set_operations(interface->ops);
  interface->is_datagram = std::string_view(params->mode.device.tl_name) == "ud_verbs";
  if (fake_uct.is_tcp) {
    interface->epoll = epoll_create1(EPOLL_CLOEXEC);
    interface->listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    const sockaddr_storage address = FakeUct::interface().ip.with_port(0);
    if (bind(interface->listener, reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 ||
        listen(interface->listener, 1) != 0) {
      return UCS_ERR_IO_ERROR;
    }
  }
  *handle = interface.release();
  return UCS_OK;
}
void uct_iface_close(uct_iface_h handle) {
  const std::unique_ptr<Interface> interface(static_cast<Interface*>(handle));
  if (!fake_uct.is_tcp) return;
  close(interface->listener);
  close(interface->epoll);
}
ucs_status_t uct_iface_query(uct_iface_h, uct_iface_attr_t* limits) {
  limits->cap.am.max_short = 128;
  limits->cap.am.max_bcopy = kLargestPacket;
  limits->cap.get.max_zcopy = 1024;
  return UCS_OK;
}
ucs_status_t uct_iface_get_device_address(uct_iface_h, uct_device_addr_t*) { return UCS_OK; }
ucs_status_t uct_iface_get_address(uct_iface_h handle, uct_iface_addr_t* into) {
  sockaddr_in address{};
  socklen_t bytes = sizeof address;
  if (fake_uct.is_tcp) {
    getsockname(static_cast<Interface*>(handle)->listener, reinterpret_cast<sockaddr*>(&address), &bytes);
  }
  std::memcpy(into, &address.sin_port, sizeof address.sin_port);
  return UCS_OK;
}
ucs_status_t uct_iface_event_fd_get(uct_iface_h handle, int* epoll) {
  *epoll = static_cast<Interface*>(handle)->epoll;
  return UCS_OK;
}
int uct_iface_is_reachable(uct_iface_h, const uct_device_addr_t*, const uct_iface_addr_t*) { return 1; }
ucs_status_t uct_iface_set_am_handler(uct_iface_h, std::uint8_t id, uct_am_callback_t call, void* context,
                                      std::uint32_t) {
  fake_uct.handlers[id] = {call, context};
  return UCS_OK;
}

ucs_status_t uct_ep_create(const uct_ep_params_t* params, uct_ep_h* handle) {
  const std::uint64_t number = ++fake_uct.endpoints_made;
  *handle = &(
      fake_uct.endpoints[number] = {{params->iface}, number, static_cast<Interface*>(params->iface)->is_datagram, {}});
  return UCS_OK;
}
ucs_status_t uct_ep_get_address(uct_ep_h, uct_ep_addr_t*) { return UCS_OK; }
ucs_status_t uct_ep_connect_to_ep(uct_ep_h, const uct_device_addr_t*, const uct_ep_addr_t*) { return UCS_OK; }
void uct_ep_destroy(uct_ep_h handle) {
  auto& endpoint = *static_cast<FakeUct::Endpoint*>(handle);
  while (!endpoint.under_way.empty()) complete_oldest(endpoint, UCS_ERR_CANCELED);
  fake_uct.endpoints.erase(std::uint64_t{endpoint.number});
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
