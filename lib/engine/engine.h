#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/backoff.h"
#include "engine/completions.h"
#include "engine/config.h"
#include "engine/courier.h"
#include "engine/directory.h"
#include "engine/fetcher.h"
#include "engine/hang_watch.h"
#include "engine/herald.h"
#include "engine/monitor.h"
#include "engine/operation.h"
#include "engine/rails.h"
#include "engine/receiver.h"
#include "engine/router.h"
#include "engine/sender.h"
#include "engine/stager.h"
#include "engine/stopwatch.h"
#include "engine/verifier.h"
#include "select/records.h"

namespace fairlead {

/// One rank's point-to-point messaging. It knows nothing of MPI, never blocks, and takes one thread at a time.
/// A `peer` is a world rank. A peer with no path left or a senseless fragment ends the job.
class Engine {
 public:
  /// Blocks only while a transport meets the other ranks of its node.
  explicit Engine(EngineConfig config);
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;

  const EngineConfig& config() const { return config_; }

  /// Sets the buffer's kind of memory, which the calls below go by.
  void classify(Buffer& buffer) {
    stager_.classify(buffer);
    if (is_on_gpu(buffer) && !router_.has_met_gpu()) [[unlikely]]
      meet_gpu(buffer);
    if (config_.slow_memory) config_.slow_memory->classify(buffer);
  }
  /// Copies and reduces within this rank, in memory of any kind. `progress` moves what it starts.
  Copier& copier() { return stager_.copier(); }

  /// Sends a small message with no operation to wait for. If that cannot be done just now, use `start`.
  [[gnu::always_inline]] bool try_send(int peer, const Envelope& envelope, const Buffer& buffer) {
    listen_now_and_then(buffer.bytes);
    return !verifier_ && sender_.try_inline(directory_[peer], envelope, buffer);
  }

  /// A given `route` is one of the `candidates` for this peer and buffer, and takes that many bytes.
  void start(Send& send, int peer, const Route* route = nullptr) {
    listen_now_and_then(send.buffer.bytes);
    if (verifier_) [[unlikely]]
      return verifier_->start(send, peer, route);
    sender_.start(directory_[peer], send, route);
  }
  void start(Receive& receive) {
    if (verifier_) [[unlikely]]
      return verifier_->start(receive, nullptr);
    receiver_.start(receive);
  }

  /// The operation still has to finish; it is `cancelled` if it had not matched. A send that needed no match to
  /// finish is past cancelling.
  void cancel(Send& send) { verifier_ ? verifier_->cancel(send) : sender_.cancel(send); }
  void cancel(Receive& receive) { verifier_ ? verifier_->cancel(receive) : receiver_.cancel(receive); }

  /// The message that a receive with this pattern would get, if it has arrived.
  const Arrival* probe(const Envelope& pattern) {
    const Arrival* arrival = receiver_.find(pattern);
    if (hang_watch_) hang_watch_->note_probe(pattern, arrival != nullptr);
    return arrival;
  }
  /// The same, but nothing else can match it any more; it is kept until a receive is started on it.
  Arrival* claim(const Envelope& pattern) { return receiver_.take(pattern); }
  void start(Receive& receive, Arrival& claimed) {
    verifier_ ? verifier_->start(receive, &claimed) : receiver_.start(receive, claimed);
  }

  /// Moves everything along, and returns whether anything happened. Unused rails and the host are polled only now
  /// and then, unless it is `thorough`. Called from within itself, it does nothing.
  bool progress(bool thorough = false) {
    if (progressing_) return false;
    progressing_ = true;
    const int events = poll(thorough);
    if (!completions_.empty()) completions_.resume_all();
    progressing_ = false;
    return events != 0;
  }

  /// For a rank with one thread.
  template <typename Done>
  void progress_until(const Done& done) {
    Backoff backoff;
    for (bool rested = false; !done();) rested = backoff.pause_unless(progress(rested));
  }

  /// Summed over a job, these tell when nothing is in flight.
  struct Balance {
    std::uint64_t sent = 0;
    std::uint64_t arrived = 0;
    std::uint64_t busy = 0;

    bool operator==(const Balance&) const = default;
  };
  Balance balance() const;

  /// Starts to connect if need be, and tells whether the peer has all the routes that it will get.
  bool is_connected(int rank) {
    const Peer& peer = directory_[rank];
    return directory_.is_settled(peer) && peer.routes != nullptr && !Monitor::is_proving(peer);
  }
  std::vector<Candidate> candidates(int peer, const Buffer& buffer);
  /// Why some peer cannot be reached, where that is known without asking it. If so, send nothing.
  std::optional<std::string> find_unreachable() { return directory_.find_unreachable(); }

  /// As Router::learn.
  void learn(bool on_node, std::vector<Measurement> measurements, std::string profile = {});
  Router& router() { return router_; }
  std::vector<Traffic> traffic() const;
  std::vector<PeerTraffic> traffic_by_peer() const;
  const MessageSizes& message_sizes() const { return sender_.sizes(); }
  /// What slowed this rank's sends with no warning.
  std::vector<std::string> fallbacks() const;
  std::vector<Failover> failovers() const { return monitor_.failovers(); }
  std::size_t unexpected_bytes() const { return receiver_.unexpected_bytes(); }

 private:
  static constexpr unsigned kPollsPerSweep = 128;
  static constexpr unsigned kRarePollsPerSweep = 8;  ///< For a program that works or sleeps between its tests.

  [[gnu::always_inline]] int poll(bool thorough) {
    unheeded_ = 0;
    if (stopwatch_.is_running()) [[unlikely]]
      stopwatch_.enter_poll();
    int events = rails_.poll_hot();
    if (thorough || --polls_to_sweep_ == 0) events += sweep();
    if (stager_.is_busy()) events += stager_.poll();
    if (courier_.has_backlog()) events += courier_.pump_backlog();
    if (sender_.has_backlog()) events += sender_.pump_backlog();
    if (relief_.is_watching()) events += receiver_.relieve_stalled(events != 0);
    if (stopwatch_.is_running()) [[unlikely]]
      stopwatch_.leave_poll();
    return events;
  }

  /// A rank that only ever sends must still hear that a receiver's budget is spent. No continuation runs here.
  /// A large message leaves only its offer with the receiver. Polling before that is out could start a long read, for
  /// which the peer would stand idle.
  void listen_now_and_then(std::size_t bytes) {
    unheeded_ += sizeof(Arrival) + (bytes <= kEagerLimit ? bytes : 0);
    if (unheeded_ <= kMaxUnheeded || progressing_) return;
    progressing_ = true;
    poll(false);
    progressing_ = false;
  }
  static constexpr std::size_t kMaxUnheeded = std::size_t{256} << 10;

  static fairlead_events events();
  /// The same, but they also tell the watcher. So an engine without one pays nothing.
  static fairlead_events watched_events();
  bool on_fragment(Rail& rail, int rank, Receiver::Bytes fragment);
  bool on_couriers_fragment(Rail& rail, int rank, Receiver::Bytes fragment);
  int sweep();
  void meet_gpu(Buffer buffer);

  EngineConfig config_;
  bool progressing_ = false;
  unsigned polls_to_sweep_ = kPollsPerSweep;
  std::size_t unheeded_ = 0;
  std::uint64_t arrived_ = 0;
  Stopwatch stopwatch_;
  Completions completions_;
  Stager stager_;
  Rails rails_;
  Router router_;
  Directory directory_;
  Courier courier_;
  Herald herald_;
  Monitor monitor_;
  Sender sender_;
  Fetcher fetcher_;
  Relief relief_;
  Receiver receiver_;
  std::unique_ptr<Verifier> verifier_;
  std::unique_ptr<HangWatch> hang_watch_;
};

}  // namespace fairlead
