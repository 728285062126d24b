#include "lease.h"

#include "base/signals_blocked.h"

namespace fairlead::cxl {
namespace {

using namespace std::chrono_literals;

constexpr auto kBeat = 50ms;
/// How long a look at the owner's line is believed. Well under kSilence, so that nobody can take over within it.
constexpr auto kTrust = 500ms;
constexpr auto kSilence = 2s;
constexpr auto kLookEvery = 20ms;
constexpr auto kClaimPause = 10ms;
constexpr int kMostClaims = 8;

Sealed<Owner>& owner_line(const Pool& pool) { return *pool.at<Sealed<Owner>>(Layout::kOwnerOffset); }

}  // namespace

Lease::Lease(const Pool& pool, Owner owner, int rank) : pool_(pool), owner_(owner), rank_(rank) {
  claim();
  pool_.require_sound();
  beat();
  start_heartbeat();
}

Lease::~Lease() {
  {
    const std::lock_guard lock(mutex_);
    ending_ = true;
  }
  wake_.notify_one();
  heartbeat_.join();
  if (confirm()) seat(rank_).presence.store({0}, owner_.epoch, rule_);
}

std::optional<Owner> Lease::owner_of(const Pool& pool) {
  const auto owner = owner_line(pool).load(0, Flushing::between_hosts());
  const std::size_t seats = (pool.bytes() - Layout::seat_offset(0)) / sizeof(Seat);
  return owner && owner->ranks <= seats ? owner : std::nullopt;
}

void Lease::claim() {
  for (int claims = 0; claims < kMostClaims; ++claims) {
    const std::optional<Owner> found = owner_of(pool_);
    if (found != owner_) {
      const Verdict verdict = found ? watch(*found) : Verdict::kGone;
      if (verdict == Verdict::kAlive) break;
      if (verdict == Verdict::kReplaced) continue;
      owner_line(pool_).store(owner_, 0, rule_);
    }
    std::this_thread::sleep_for(kClaimPause);
    if (owner_of(pool_) == owner_) return;
  }
  throw InUse("the pool ", pool_.path(), " is in use by another job. Jobs that run together need a pool each.");
}

// Looks are counted rather than timed, so a watcher that is itself stopped does not take that for the rival's silence.
Lease::Verdict Lease::watch(const Owner& rival) const {
  std::optional<std::uint64_t> first_pulse;
  for (auto looks_left = kSilence / kLookEvery;; --looks_left) {
    std::size_t present = 0, left = 0;
    std::uint64_t pulse = 0;
    for (std::size_t rank = 0; rank < rival.ranks; ++rank) {
      const auto presence = seat(rank).presence.load(rival.epoch, rule_);
      if (!presence) continue;
      ++(presence->nonce == 0 ? left : present);
      pulse += seat(rank).beats.load(rival.epoch, rule_).value_or(0);  // One caught changing is a change too.
    }
    if (owner_of(pool_) != rival) return Verdict::kReplaced;
    if (present == 0 && left != 0) return Verdict::kGone;
    if (pulse != first_pulse.value_or(pulse)) return Verdict::kAlive;
    if (looks_left == 0) return Verdict::kGone;
    first_pulse = pulse;
    std::this_thread::sleep_for(kLookEvery);
  }
}

bool Lease::confirm() {
  const auto now = coarse_now();  // First, in case the process is stopped between the two.
  if (owner_of(pool_) != owner_ || pool_.has_faulted()) lost_ = true;
  trusted_until_ = now + kTrust;
  return !lost_;
}

std::string Lease::why_lost() const {
  const bool has_an_owner = owner_of(pool_).has_value();
  if (pool_.has_faulted()) return concat("the pool has ", pool_.mishap());
  return has_an_owner ? "another job has taken the pool over" : "the pool has been overwritten";
}

// The presence is written each time, as a former owner's last beat may have landed on it.
void Lease::beat() {
  Seat& mine = seat(rank_);
  mine.beats.store(++beats_, owner_.epoch, rule_);
  mine.presence.store({nonce_}, owner_.epoch, rule_);
}

void Lease::start_heartbeat() {
  const SignalsBlocked blocked;
  heartbeat_ = std::thread([this] {
    pthread_setname_np(pthread_self(), "fairlead-cxl");
    std::unique_lock lock(mutex_);
    while (!wake_.wait_for(lock, kBeat, [this] { return ending_; }) && confirm()) beat();
  });
}

std::uint64_t Lease::nonce_of(int rank) const {
  return seat(rank).presence.load(owner_.epoch, rule_).value_or(Presence{0}).nonce;
}

std::uint64_t Lease::beats_of(int rank) const { return seat(rank).beats.load(owner_.epoch, rule_).value_or(0); }

}  // namespace fairlead::cxl
