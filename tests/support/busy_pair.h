#pragma once

#include <numeric>

#include "support/cheapest.h"
#include "support/fake_fabric.h"
#include "support/fake_host.h"
#include "support/messages.h"

namespace fairlead::test {

/// Two ranks that have exchanged a message over guarded rails, in a job whose other ranks are idle. Every rank has a
/// node of its own.
class BusyPair {
 public:
  explicit BusyPair(int idle_peers) : first_(config_of(0, idle_peers)), second_(config_of(1, idle_peers)) {
    Outgoing send(first_, {}, {1000}, 1);
    Incoming receive(second_, {}, {1000}, 2);
    first_.start(send, 1);
    second_.start(receive);
    for (int step = 0; step < 1000; ++step) poll_both();
    has_exchanged_ = send.done && receive.got(send);
  }

  bool has_exchanged() const { return has_exchanged_; }

  /// A thorough poll of each rank, which is a tick of its monitor too.
  void tick() {
    now_ += std::chrono::ceil<Clock::duration>(Monitor::kTick);
    poll_both();
  }

 private:
  void poll_both() {
    first_.progress(true);
    second_.progress(true);
  }

  EngineConfig config_of(int rank, int idle_peers) {
    EngineConfig config;
    config.rank = rank;
    config.node_of.resize(2 + idle_peers);
    std::iota(config.node_of.begin(), config.node_of.end(), 0);
    config.job_key = fabric_.job_key();
    config.pipe = &host_.pipe(rank);
    config.transports = {{"fake", fabric_.table(), {}}};
    config.selector = &selector_;
    config.clock = [this] { return now_; };
    return config;
  }

  Clock::time_point now_;
  Cheapest selector_;
  FakeHost host_{2};
  FakeFabric fabric_{{.disconnects = true}};
  Engine first_;
  Engine second_;
  bool has_exchanged_ = false;
};

}  // namespace fairlead::test
