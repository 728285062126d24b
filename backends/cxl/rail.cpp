#include "rail.h"

#include <algorithm>
#include <utility>

#include "base/nonce.h"
#include "label.h"

namespace fairlead::cxl {
namespace {

constexpr std::chrono::milliseconds kHousekeepingEvery{100};
constexpr int kRoundsOfDoubt = 100;

std::string flush_setting(const fairlead_job& job) {
  const char* text = job.setting(job.context, "FAIRLEAD_CXL_FLUSH");
  std::string flush = text == nullptr ? "auto" : text;
  if (flush != "never" && !Flushing::between_hosts().flushes()) {
    throw Error(
        "this processor's cache lines cannot be flushed. If the pool is coherent, set FAIRLEAD_CXL_FLUSH=never.");
  }
  return flush;
}

Layout lay_out(const Pool& pool, const fairlead_job& job) {
  const Layout layout(job.ranks, adopt(pool, job.ranks, job.key).bytes);
  pool.reserve(layout.bytes());
  return layout;
}

}  // namespace

Rail::Rail(const std::string& path, const fairlead_job& job, const fairlead_events& events)
    : job_(job),
      events_(events),
      flush_(flush_setting(job)),
      pool_(path, Pool::Access::kWrite),
      layout_(lay_out(pool_, job)),
      lease_(pool_, {job.key, layout_.ranks()}, job.rank),
      endpoint_(
          {pool_.at(0), layout_, job.key, job.rank}, [this](int peer) { return rule_for(peer); }, events) {}

Rail::~Rail() {
  if (!lease_.holds()) return;
  endpoint_.disconnect_all();
  if (flush_ == "auto" && job_.node_size > 1) endpoint_.write_back_region(between_hosts_);
}

bool Rail::is_on_node(int peer) const {
  return std::binary_search(job_.node_members, job_.node_members + job_.node_size, peer);
}

Flushing Rail::rule_for(int peer) const {
  return flush_ == "never" || (flush_ != "always" && is_on_node(peer)) ? Flushing() : between_hosts_;
}

Connection* Rail::connect(int peer, std::uint64_t nonce) {
  if (!lease_.holds() || nonce == 0) return nullptr;
  if (lease_.nonce_of(peer) != nonce) {
    warn_if_alone(peer);
    return nullptr;
  }
  Link<Flushing>& link = endpoint_.connect(peer, random_nonce());
  return &(connections_[peer] = {this, &link, lease_.beats_of(peer), kRoundsOfDoubt});
}

// A job may span several pools, which is no news. A pool that no other host is in serves nothing.
void Rail::warn_if_alone(int stranger) {
  if (std::exchange(has_sought_company_, true)) return;
  for (int rank = 0; rank < job_.ranks; ++rank) {
    if (!is_on_node(rank) && lease_.nonce_of(rank) != 0) return;
  }
  const std::string text = concat("the pool ", path(), " is not shared: what rank ", stranger,
                                  " wrote to its pool does not show here, nor does any other host's. Going without cxl"
                                  " to such ranks; FAIRLEAD_CXL_PATH must name the same memory on each host.");
  job_.warn(job_.context, text.c_str());
}

void Rail::disconnect(Connection& connection) {
  connection.rounds_of_doubt = 0;
  if (lease_.holds()) endpoint_.disconnect(*connection.link);
}

int Rail::poll() {
  const auto now = coarse_now();
  if (!lease_.holds(now)) {
    if (std::exchange(has_reported_loss_, true)) return 0;
    events_.failed(events_.context, FAIRLEAD_ANY_PEER, lease_.why_lost().c_str());
    return 1;
  }
  if (now >= next_housekeeping_) {
    next_housekeeping_ = now + kHousekeepingEvery;
    endpoint_.keep_house();
    check_heartbeats();
  }
  return endpoint_.poll([this] { return lease_.holds(); });
}

// A copy of the peer's memory shows its nonce too, as when a file system has fetched the page just once.
void Rail::check_heartbeats() {
  for (auto& [peer, connection] : connections_) {
    if (connection.rounds_of_doubt == 0) continue;
    if (lease_.beats_of(peer) != connection.first_beats || lease_.nonce_of(peer) == 0) {
      connection.rounds_of_doubt = 0;
    } else if (--connection.rounds_of_doubt == 0) {
      events_.failed(events_.context, peer, "its heartbeat does not show here, so the pool is not shared");
    }
  }
}

}  // namespace fairlead::cxl
