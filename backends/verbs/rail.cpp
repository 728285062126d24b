#include "rail.h"

#include <thread>

#include "signals.h"

namespace fairlead::verbs {
namespace {

constexpr int kBacklog = 1024;
constexpr int kMostEventsAtOnce = 64;
constexpr int kEagerPolls = 200;  // The steps of a handshake follow each other closely.
constexpr Seconds kMostForGoodbyes{0.5};

auto dispatcher(Station& station) {
  return [&station](const ibv_wc& completion) { Link::dispatch(station, completion); };
}

}  // namespace

Rail::Rail(const Port& port, const fairlead_job& job, const fairlead_events& events)
    : station_(port, job, events), listener_(make_id(station_.channel.get())) {
  const IpAddress& ip = station_.path.doorway().ip;
  sockaddr_storage any_port = ip.with_port(0);
  station_.path.apply(*listener_);
  check(rdma_bind_addr(listener_.get(), as_address(any_port)), "bind to its address");
  check(rdma_listen(listener_.get(), kBacklog), "listen");
  address_ = {station_.identity, ip, ntohs(rdma_get_src_port(listener_.get())), port.fabric, {}};
}

Rail::~Rail() {
  const BrokenPipesIgnored guard(station_.port.is_soft_iwarp());
  listener_.reset();
  for (auto& [peer, connection] : connections_) {
    if (auto link = connection.hang_up()) abandoned_.push_back(std::move(link));
  }
  say_goodbye();
  callers_.clear();
}

// The peer's adapter acknowledges a goodbye by itself, so only a dead link makes this wait.
void Rail::say_goodbye() {
  for (auto& [caller, link] : callers_) link->say_goodbye();
  const auto is_sending = [](const auto& entry) { return entry.second->is_sending(); };
  const Clock::time_point start = Clock::now();
  while (std::ranges::any_of(callers_, is_sending) && since(start) < kMostForGoodbyes) {
    if (station_.completions.poll(dispatcher(station_)) + hear_events() == 0) std::this_thread::yield();
  }
}

void Rail::describe(fairlead_rail_info& info) const {
  constexpr double kPinningSeconds = 5e-6;
  const Port& port = station_.port;
  info.device = port.name.c_str();
  info.address = &address_;
  info.address_bytes = sizeof address_;
  info.max_fragment = kMaxFragment;
  info.readable_kinds = 1 << FAIRLEAD_MEMORY_HOST | 1 << FAIRLEAD_MEMORY_CXL;
  if (station_.gpu_pins.has_a_way()) info.readable_kinds |= 1 << FAIRLEAD_MEMORY_GPU;
  info.latency_seconds = port.latency_seconds();
  info.bytes_per_second = info.read_bytes_per_second = port.bytes_per_second();
  info.read_latency_seconds = 2 * info.latency_seconds + kPinningSeconds;
  info.wire = station_.path.doorway().interface.c_str();
  info.rides_ip = port.is_soft_iwarp() ? 1 : 0;
  info.sysfs_device = port.sysfs_device.c_str();
}

Connection* Rail::connect(std::int32_t peer, const std::optional<Address>& address) {
  if (!address || address->fabric != address_.fabric) return nullptr;
  if (!station_.path.doorway().reaches(address->ip, address_.fabric)) return nullptr;
  eager_polls_ = kEagerPolls;
  return &connections_.try_emplace(peer, *this, station_, peer, *address).first->second;
}

void Rail::disconnect(Connection& connection) {
  if (auto link = connection.hang_up()) abandoned_.push_back(std::move(link));
  connections_.erase(connection.peer());
  // A read that the peer started may still be on its way, and must find no key once its exposure is withdrawn.
  station_.registry.flush();
}

bool Rail::expose(const void* data, std::size_t bytes, fairlead_memory_kind kind, fairlead_exposure& exposure) {
  Registry::Lease lease = station_.pin_for_peers(data, bytes, kind);
  if (!lease) {
    station_.explain_unpinned(kind);
    return false;
  }
  const Key key{station_.identity, reinterpret_cast<std::uintptr_t>(data), bytes, lease->region->rkey};
  Exposure& held = exposures_.emplace_front(Exposure{key, std::move(lease), {}});
  held.self = exposures_.begin();
  exposure = {&held, &held.key, sizeof held.key};
  return true;
}

int Rail::poll() {
  int events = station_.completions.poll(dispatcher(station_));
  if (is_due()) events += tend();
  return station_.ended_reads.empty() ? events : events + report_reads();
}

// Asking rdma_cm takes a system call, so it is done once in a tick of the coarse clock: every 1 to 10 ms.
bool Rail::is_due() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  const bool ticked = std::exchange(last_tick_, now.tv_nsec) != now.tv_nsec;
  if (eager_polls_ == 0) return ticked || station_.needs_tending;
  return --eager_polls_ % 4 == 0 || ticked || station_.needs_tending;
}

int Rail::tend() {
  int events = hear_events();
  if (events != 0) eager_polls_ = kEagerPolls;
  // What a link got before it ended still counts: its last fragments, or a goodbye.
  if (station_.needs_tending) events += station_.completions.drain(dispatcher(station_));
  station_.needs_tending = false;
  std::erase_if(callers_, [](const auto& entry) { return entry.second->has_ended(); });
  for (const auto& link : abandoned_) link->tend();
  std::erase_if(abandoned_, [](const auto& link) { return !link->is_held_up(); });
  for (auto& [peer, connection] : connections_) connection.tend();
  if (!station_.silenced.empty() && !station_.port.must_keep_silent()) station_.silenced.clear();
  station_.registry.tidy();
  return events;
}

int Rail::hear_events() {
  int heard = 0;
  for (; heard < kMostEventsAtOnce; ++heard) {
    const std::optional<CmEvent> event = CmEvent::next(*station_.channel);
    if (!event) break;
    if (event->type == RDMA_CM_EVENT_CONNECT_REQUEST) {
      const BrokenPipesIgnored guard(station_.port.is_soft_iwarp());
      answer(CmId(event->id), event->data);
    } else if (event->id != listener_.get()) {
      if (auto* link = static_cast<Link*>(event->id->context)) link->hear(*event);
    } else if (event->type == RDMA_CM_EVENT_DEVICE_REMOVAL) {
      lose_device();
    }
  }
  return heard;
}

void Rail::lose_device() {
  listener_.reset();
  for (auto& [serial, link] : station_.links) link->end("the device was removed");
}

void Rail::answer(CmId id, std::span<const std::byte> data) {
  const std::optional<Call> call = parse<Call>(data);
  if (!call || !call->is_for(station_.job, station_.identity)) {
    return reject(*id, call ? call->from_rail : 0, Verdict::kStranger);
  }
  std::unique_ptr<Inbound>& link = callers_[{call->from_rank, call->from_rail}];
  if (link && link->call().serial > call->serial) return reject(*id, 0, Verdict::kStranger);  // It was given up.
  link.reset();
  link = std::make_unique<Inbound>(station_, std::move(id), *call);
}

int Rail::report_reads() {
  reporting_.swap(station_.ended_reads);
  const int count = static_cast<int>(reporting_.size());
  for (const auto& [token, error] : reporting_) {
    station_.events.read_done(station_.events.context, token, error.empty() ? nullptr : error.c_str());
  }
  reporting_.clear();
  return count;
}

}  // namespace fairlead::verbs
