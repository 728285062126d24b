#include "station.h"

#include <fcntl.h>
#include <sys/random.h>

#include <atomic>

namespace fairlead::verbs {
namespace {

std::uint64_t random_identity() {
  std::uint64_t identity = 0;
  check(getrandom(&identity, sizeof identity, 0) < 0 ? -1 : 0, "draw a random number");
  return identity;
}

Channel open_channel() {
  Channel channel(check(rdma_create_event_channel(), "open /dev/infiniband/rdma_cm"));
  check(fcntl(channel->fd, F_SETFL, O_NONBLOCK), "keep rdma_cm from blocking");
  return channel;
}

}  // namespace

Station::Station(const Port& its_port, const fairlead_job& its_job, const fairlead_events& its_events)
    : port(its_port),
      job(its_job),
      events(its_events),
      path(port, job),
      identity(random_identity()),
      channel(open_channel()),
      domain(check(ibv_alloc_pd(port.device), "allocate a protection domain")),
      pinnable(pinnable_bytes(*domain)),
      gpu_pins(*domain, job, port.has_peer_memory()),
      registry(*domain, pinnable, gpu_pins),
      completions(*port.device, Completions::seats_per_queue(job.ranks, port.limits.max_cqe, pinnable)) {
  const auto out = Slots::make(*domain, kLeastWindow), in = Slots::make(*domain, kLeastWindow);
  if (!out || !in) throw Error("cannot pin the buffers for even one peer: ", shortage());
}

Terms Station::best_terms() const {
  const int depth = std::min({int{kMostReadDepth}, port.limits.max_qp_rd_atom, port.limits.max_qp_init_rd_atom});
  return {kMostWindow, static_cast<std::uint32_t>(depth)};
}

std::unique_ptr<Slots> Station::pin_slots(std::uint32_t window) {
  for (std::uint32_t fewer = std::min(window, Slots::fair_window(pinnable)); fewer >= kLeastWindow;) {
    if (auto slots = Slots::make(*domain, fewer)) {
      if (fewer < window) warn_of_shortage();
      return slots;
    }
    if (!registry.flush()) fewer /= 2;
  }
  warn_of_shortage();
  throw Error("cannot pin a connection's buffers: ", shortage());
}

Registry::Lease Station::pin_for_peers(const void* data, std::size_t bytes, fairlead_memory_kind kind) {
  return registry.lease(data, bytes, kind, IBV_ACCESS_REMOTE_READ);
}

// iWARP answers a read with a write.
Registry::Lease Station::pin_for_landing(void* data, std::size_t bytes, fairlead_memory_kind kind) {
  const int remote = port.fabric == Fabric::kIwarp ? IBV_ACCESS_REMOTE_WRITE : 0;
  return registry.lease(data, bytes, kind, IBV_ACCESS_LOCAL_WRITE | remote);
}

std::string Station::explain_unpinned(fairlead_memory_kind kind) const {
  if (kind == FAIRLEAD_MEMORY_GPU || (errno != ENOMEM && errno != EPERM)) {
    return concat("cannot pin the buffer: ", std::strerror(errno));
  }
  warn_of_shortage();
  return "cannot pin the buffer: " + shortage();
}

std::string Station::shortage() const {
  if (pinnable == SIZE_MAX) return "the host or the adapter is out of memory";
  return concat("`ulimit -l` is only ", pinnable >> 10, " KiB; set it to unlimited for the ranks");
}

void Station::warn_of_shortage() const {
  static std::atomic_flag warned;
  if (warned.test_and_set()) return;
  job.warn(job.context, concat("verbs on ", port.name, " is slower for lack of pinned memory: ", shortage()).c_str());
}

}  // namespace fairlead::verbs
