#include "link.h"

#include "signals.h"

namespace fairlead::verbs {
namespace {

/// 0.5 s, as newer kernels have it. With the 2 s of older ones, the engine would take a lost packet for a dead link.
constexpr std::uint8_t kLongestRoceTimeout = 17;

ibv_sge piece(const void* data, std::size_t bytes, std::uint32_t key) {
  return {reinterpret_cast<std::uintptr_t>(data), static_cast<std::uint32_t>(bytes), key};
}

}  // namespace

std::optional<CmEvent> CmEvent::next(rdma_event_channel& channel) {
  rdma_cm_event* event = nullptr;
  if (rdma_get_cm_event(&channel, &event) != 0) return std::nullopt;
  CmEvent copy{event->id, event->event, event->status, {}};
  if (const auto* data = static_cast<const std::byte*>(event->param.conn.private_data)) {
    copy.data.assign(data, data + event->param.conn.private_data_len);
  }
  rdma_ack_cm_event(event);
  return copy;
}

std::string CmEvent::text() const {
  const std::string detail = status < 0 ? concat(": ", std::strerror(-status)) : "";
  switch (type) {
    case RDMA_CM_EVENT_ADDR_ERROR:
      return "the peer's address cannot be reached" + detail;
    case RDMA_CM_EVENT_ROUTE_ERROR:
      return "the fabric has no path to the peer" + detail;
    case RDMA_CM_EVENT_REJECTED:
      return "the connection was refused";
    case RDMA_CM_EVENT_DISCONNECTED:
      return "the connection was broken off";
    case RDMA_CM_EVENT_DEVICE_REMOVAL:
      return "the device was removed";
    default:
      return rdma_event_str(type) + detail;
  }
}

Link::Link(Station& station, CmId id) : station_(station), serial_(++station.serials), id_(std::move(id)) {
  id_->context = this;
  station_.links[serial_] = this;
}

Link::~Link() {
  station_.links.erase(serial_);
  if (!pair_) return;
  const BrokenPipesIgnored guard(station_.port.is_soft_iwarp());
  if (station_.port.must_keep_silent()) {
    id_->context = nullptr;
    station_.silenced.push_back(std::move(id_));
  } else {
    rdma_disconnect(id_.get());
  }
  pair_.reset();
}

void Link::dispatch(Station& station, const ibv_wc& completion) {
  const auto found = station.links.find(completion.wr_id >> 8);
  if (found == station.links.end()) return;
  Link& link = *found->second;
  if (completion.status == IBV_WC_SUCCESS) {
    link.complete(static_cast<Work>(completion.wr_id & 0xff), completion.byte_len);
  } else {
    const bool flushed = completion.status == IBV_WC_WR_FLUSH_ERR;
    link.end(flushed ? "the connection was broken off" : ibv_wc_status_str(completion.status));
  }
}

void Link::end(std::string why) {
  if (has_ended()) return;
  why_ended_ = std::move(why);
  station_.needs_tending = true;
}

// The queue pair is not left to librdmacm, which has no way to choose a service level or a GID.
void Link::make_queue_pair(std::uint32_t window, std::uint32_t sends, std::uint32_t receives) {
  if (id_->verbs != station_.port.device) throw Error("the route to the peer leaves by another device");
  slots_ = station_.pin_slots(window);
  seat_ = station_.completions.take_seat();
  // A device does not tell how much it can send inline. If that is too much, most refuse, and some grant less.
  for (const std::uint32_t inline_bytes : {192, 64, 0}) {
    ibv_qp_init_attr wanted{};
    wanted.send_cq = wanted.recv_cq = seat_->queue.get();
    wanted.cap = {sends, receives, 1, 1, inline_bytes};
    wanted.qp_type = IBV_QPT_RC;
    pair_.reset(ibv_create_qp(station_.domain.get(), &wanted));
    inline_bytes_ = std::min(inline_bytes, wanted.cap.max_inline_data);
    if (pair_) break;
  }
  check(pair_.get(), "create a queue pair (is `ulimit -l` low?)");
  advance(IBV_QPS_INIT, 0);
}

void Link::start_queue_pair(std::uint32_t reads_out, std::uint32_t reads_in) {
  advance(IBV_QPS_INIT, 0);
  advance(IBV_QPS_RTR, reads_in);
  advance(IBV_QPS_RTS, reads_out);
}

void Link::advance(ibv_qp_state state, std::uint32_t reads) {
  ibv_qp_attr attributes{};
  attributes.qp_state = state;
  int mask = 0;
  check(rdma_init_qp_attr(id_.get(), &attributes, &mask), "learn a queue pair's route");
  if ((mask & IBV_QP_AV) != 0) station_.path.apply(attributes.ah_attr);
  if (station_.port.fabric == Fabric::kRoce) attributes.timeout = std::min(attributes.timeout, kLongestRoceTimeout);
  attributes.max_dest_rd_atomic = attributes.max_rd_atomic = static_cast<std::uint8_t>(reads);
  check(ibv_modify_qp(pair_.get(), &attributes, mask), "set up a queue pair");
}

rdma_conn_param Link::parameters(const void* data, std::uint8_t bytes, std::uint32_t reads_out,
                                 std::uint32_t reads_in) const {
  constexpr std::uint8_t kMostRetries = 7;  // For a receiver that is not ready, this means without end.
  rdma_conn_param parameters{};
  parameters.private_data = data;
  parameters.private_data_len = bytes;
  parameters.initiator_depth = static_cast<std::uint8_t>(reads_out);
  parameters.responder_resources = static_cast<std::uint8_t>(reads_in);
  parameters.retry_count = parameters.rnr_retry_count = kMostRetries;
  parameters.qp_num = pair_->qp_num;
  return parameters;
}

void Link::post_receive(std::byte* into, std::size_t bytes) {
  ibv_sge room = piece(into, bytes, slots_->key());
  ibv_recv_wr request{.wr_id = label(Work::kReceive), .next = nullptr, .sg_list = &room, .num_sge = 1};
  ibv_recv_wr* refused = nullptr;
  if (ibv_post_recv(pair_.get(), &request, &refused) != 0) end("the adapter refused a receive");
}

void Link::post_send(const std::byte* from, std::size_t bytes, bool signaled) {
  ibv_sge data = piece(from, bytes, slots_->key());
  ibv_send_wr request{};
  request.wr_id = label(Work::kSend);
  request.sg_list = &data;
  request.num_sge = bytes == 0 ? 0 : 1;
  request.opcode = IBV_WR_SEND;
  request.send_flags =
      (signaled ? IBV_SEND_SIGNALED : 0) | (bytes != 0 && bytes <= inline_bytes_ ? IBV_SEND_INLINE : 0);
  post(request);
}

void Link::post_read(void* into, std::size_t bytes, std::uint32_t local_key, std::uint64_t from,
                     std::uint32_t remote_key) {
  ibv_sge room = piece(into, bytes, local_key);
  ibv_send_wr request{};
  request.wr_id = label(Work::kRead);
  request.sg_list = &room;
  request.num_sge = 1;
  request.opcode = IBV_WR_RDMA_READ;
  request.send_flags = IBV_SEND_SIGNALED;
  request.wr.rdma = {from, remote_key};
  post(request);
}

void Link::post(ibv_send_wr& request) {
  const BrokenPipesIgnored guard(station_.port.is_soft_iwarp());
  ibv_send_wr* refused = nullptr;
  if (!has_ended() && ibv_post_send(pair_.get(), &request, &refused) != 0) end("the adapter refused to send");
}

}  // namespace fairlead::verbs
