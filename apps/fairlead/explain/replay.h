#pragma once

#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "explain/rank_routes.h"
#include "explain/waves.h"

namespace fairlead::explain {

struct Outcome {
  Seconds time{};
  std::size_t waves = 0;
  std::set<std::string> transports;
  std::vector<topology::LinkId> links;           ///< Those that the sample's messages cross.
  std::optional<topology::LinkId> busiest_link;  ///< The one that holds up the waves for longest.
};

/// Prices algorithms by sending their messages over the graph. A wave lasts as long as its busiest link or member.
class Replay {
 public:
  explicit Replay(RankRoutes& routes);

  const Sample& sample() const { return sample_; }
  Outcome run(collective::Algorithm algorithm, const collective::Problem& problem);

 private:
  /// One direction of a link, in the present wave.
  struct Lane {
    double bytes = 0;
    // The span of the sample's first members that use it with peers outside the sample, and one such message.
    int lowest = INT32_MAX;
    int highest = -1;
    int peer = 0;
    std::size_t message_bytes = 0;
  };
  /// One direction of a member, in the present wave.
  struct Effort {
    Seconds handling{};
    Seconds copying{};
  };

  Seconds price_wave(std::span<const Message> messages, double overhead, Outcome& outcome);
  void load_lanes(const RankRoutes::Crossings& crossings, int mine, int peer, bool is_inbound, std::size_t bytes);
  Seconds drain_lanes();
  double crowd_on(topology::LinkId link, const Lane& lane);

  RankRoutes& routes_;
  Sample sample_;
  std::vector<Lane> lanes_;
  std::vector<std::uint32_t> loaded_;
  std::vector<Effort> efforts_;
  std::vector<std::optional<Seconds>> held_up_by_;  ///< For each link that was used.
  std::unordered_map<topology::LinkId, double> crowds_;
};

}  // namespace fairlead::explain
