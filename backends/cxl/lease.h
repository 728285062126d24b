#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <ctime>
#include <mutex>
#include <optional>
#include <string>
#include <thread>

#include "base/error.h"
#include "base/nonce.h"
#include "flushing.h"
#include "layout.h"
#include "pool.h"

namespace fairlead::cxl {

/// Good to a few milliseconds, and cheap enough for every poll.
inline std::chrono::nanoseconds coarse_now() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  return std::chrono::seconds(now.tv_sec) + std::chrono::nanoseconds(now.tv_nsec);
}

class InUse : public Error {
 public:
  using Error::Error;
};

/// A rank's part in its job's ownership of a pool.
///
/// Without atomic instructions between hosts, a claim is a write, a pause, and a look at whether it still stands. A
/// rival that stalls for longer than the pause takes the pool later. The loser then stops, and the seals keep either's
/// bytes from the other.
class Lease {
 public:
  /// Joins `owner`'s other ranks, or takes a pool that is free or whose owner has stopped. Otherwise throws InUse.
  Lease(const Pool& pool, Owner owner, int rank);
  Lease(const Lease&) = delete;
  Lease& operator=(const Lease&) = delete;
  /// The pool is free once every rank that joined has left.
  ~Lease();

  /// Whether the pool may be written now. A process that has been stopped looks at the pool before it says so.
  bool holds(std::chrono::nanoseconds now = coarse_now()) {
    return !lost_.load(std::memory_order_relaxed) && !pool_.has_faulted() &&
           (now < trusted_until_.load(std::memory_order_relaxed) || confirm());
  }
  std::string why_lost() const;

  std::uint64_t nonce() const { return nonce_; }
  /// 0 if that rank of the job is not in this pool.
  std::uint64_t nonce_of(int rank) const;
  std::uint64_t beats_of(int rank) const;

  static std::optional<Owner> owner_of(const Pool& pool);

 private:
  enum class Verdict { kGone, kAlive, kReplaced };

  Seat& seat(std::size_t rank) const { return *pool_.at<Seat>(Layout::seat_offset(rank)); }
  void claim();
  Verdict watch(const Owner& rival) const;
  bool confirm();
  void beat();
  void start_heartbeat();

  const Pool& pool_;
  const Flushing rule_ = Flushing::between_hosts();
  const Owner owner_;
  const int rank_;
  const std::uint64_t nonce_ = random_nonce();
  std::uint64_t beats_ = nonce_;
  std::atomic<std::chrono::nanoseconds> trusted_until_{};
  std::atomic<bool> lost_ = false;
  std::mutex mutex_;
  std::condition_variable wake_;
  bool ending_ = false;
  std::thread heartbeat_;
};

}  // namespace fairlead::cxl
