#include "outbound.h"

#include "base/signals_blocked.h"

namespace fairlead::verbs {
namespace {

constexpr int kResolveMilliseconds = 2000;
constexpr std::uint32_t kSends = kMostWindow + kMostReadDepth, kReceives = kMostBatches + 1;
static_assert(kSends + kReceives <= Completions::kPerLink);

bool is_ready(const std::future<int>& future) {
  return future.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
}

}  // namespace

Outbound::Outbound(Station& station, std::int32_t peer, const Address& address, ReadQueue& reads)
    : Link(station, make_id(station.channel.get())), peer_(peer), address_(address), reads_(&reads) {
  station_.path.apply(*id_);
  sockaddr_storage from = station_.path.doorway().ip.with_port(0), to = address_.ip.with_port(address_.port);
  check(rdma_resolve_addr(id_.get(), as_address(from), as_address(to), kResolveMilliseconds),
        "reach the peer's address");
}

Outbound::~Outbound() {
  if (calling_.valid()) calling_.wait();
}

void Outbound::hear(const CmEvent& event) {
  if (event.type == RDMA_CM_EVENT_ADDR_CHANGE) return;
  if (stage_ == Stage::kCalling) stage_ = Stage::kAnswered;
  try {
    if (!has_ended()) react(event);
  } catch (const std::exception& error) {
    end(error.what());
  }
}

void Outbound::react(const CmEvent& event) {
  switch (event.type) {
    case RDMA_CM_EVENT_ADDR_RESOLVED:
      return check(rdma_resolve_route(id_.get(), kResolveMilliseconds), "find a path to the peer");
    case RDMA_CM_EVENT_ROUTE_RESOLVED:
      return call();
    case RDMA_CM_EVENT_CONNECT_RESPONSE:
    case RDMA_CM_EVENT_ESTABLISHED:
      if (stage_ == Stage::kAnswered) open(event);
      return;
    default:
      return stage_ == Stage::kAnswered ? refused(event) : end(event.text());
  }
}

void Outbound::call() {
  make_queue_pair(kMostWindow, kSends, kReceives);
  terms_ = {slots_->window(), station_.best_terms().read_depth};
  for (std::uint32_t i = 0; i < kReceives; ++i) post_receive(slots_->scrap(), Slots::kScrapBytes);
  const Call call{station_.job.key, station_.identity, address_.rail, serial_, station_.job.rank, peer_, terms_};
  auto connect = [id = id_.get(), call, asked = parameters(nullptr, sizeof call, terms_.read_depth, 1)]() mutable {
    asked.private_data = &call;
    return rdma_connect(id, &asked) == 0 ? 0 : errno;
  };
  if (station_.port.fabric == Fabric::kIwarp) {
    // Soft-iWARP waits in there for TCP's handshake, which over a dead link takes minutes.
    const SignalsBlocked blocked;
    calling_ = std::async(std::launch::async, connect);
  } else {
    check(connect(), "call the peer");
  }
  stage_ = Stage::kCalling;
}

void Outbound::tend() {
  if (!calling_.valid() || !is_ready(calling_)) return;
  if (const int error = calling_.get(); error != 0) {
    stage_ = Stage::kAnswered;
    end(concat("cannot call the peer: ", std::strerror(error)));
  }
}

bool Outbound::is_held_up() const {
  return calling_.valid() || (stage_ == Stage::kCalling && station_.port.fabric == Fabric::kIwarp);
}

void Outbound::abandon() {
  reads_ = nullptr;
  end("it was disconnected");
}

void Outbound::open(const CmEvent& event) {
  const std::optional<Answer> answer = parse<Answer>(event.data);
  if (!answer || !answer->accepts(station_.identity, terms_)) {
    throw Error("what answers at the peer's address is no rank of this job");
  }
  terms_ = answer->terms;
  if (event.type == RDMA_CM_EVENT_CONNECT_RESPONSE) {
    ending_ = Ending::kUnanswered;  // These fail if this rank slept until the peer gave up.
    start_queue_pair(terms_.read_depth, 1);
    check(rdma_establish(id_.get()), "confirm the connection");
    ending_ = Ending::kFault;
  }
  stage_ = Stage::kOpen;
  limit_ = terms_.window;
}

// A call times out while the peer does not poll, and is turned away once too many such calls have piled up there.
void Outbound::refused(const CmEvent& event) {
  constexpr int kNobodyListens = 8;  // InfiniBand's "invalid service ID".
  const std::optional<Answer> answer = parse<Answer>(event.data);
  if (event.type == RDMA_CM_EVENT_REJECTED && answer && answer->to_rail == station_.identity) {
    return end(answer->verdict == Verdict::kNoResources
                   ? "the peer cannot set up a connection; its `ulimit -l` may be too low"
                   : "what answers at the peer's address is no rank of this job");
  }
  const bool is_fault = event.type == RDMA_CM_EVENT_DEVICE_REMOVAL || event.status == -EHOSTUNREACH ||
                        event.status == -ENETUNREACH ||
                        (event.type == RDMA_CM_EVENT_REJECTED && event.status == kNobodyListens);
  if (!is_fault) ending_ = Ending::kUnanswered;
  end(event.text());
}

void Outbound::commit(std::size_t bytes) {
  const std::byte* slot = slots_->at(sent_++ & (terms_.window - 1));
  post_send(slot, bytes, (sent_ & (batch_of(terms_.window) - 1)) == 0);
}

void Outbound::post_reads() {
  while (stage_ == Stage::kOpen && !has_ended() && reads_->under_way() < terms_.read_depth) {
    const std::optional<ReadQueue::Chunk> chunk = reads_->next();
    if (!chunk) return;
    post_read(chunk->into, chunk->bytes, chunk->local_key, chunk->from, chunk->remote_key);
  }
}

void Outbound::complete(Work work, std::uint32_t bytes) {
  if (reads_ == nullptr) return;
  if (work == Work::kRead) {
    reads_->landed();
    return post_reads();
  }
  const std::uint32_t batch = batch_of(terms_.window);
  if (work == Work::kSend) {
    completed_ += batch;
  } else if (bytes == kGoodbyeBytes) {
    ending_ = Ending::kGoodbye;
    return end("the peer has closed its rail");
  } else if (bytes != 0 || credited_ + batch > sent_) {
    return end("the peer returned credits that it never had");
  } else {
    post_receive(slots_->scrap(), Slots::kScrapBytes);
    credited_ += batch;
  }
  limit_ = std::min(credited_, completed_) + terms_.window;
}

}  // namespace fairlead::verbs
