#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "select/selector.h"

namespace fairlead {

/// Judges the rails to one class of peer by what large transfers take. Prices change only when a rival has beaten the
/// usual rail several times running, under the same load. So a machine that slows down as a whole changes nothing.
class Learner {
 public:
  /// A rail, and the route that each size takes when the selector is told to favour it. Rules may send some elsewhere.
  struct Entrant {
    std::uint8_t rail = 0;
    std::vector<Range> ranges;
  };

  /// `candidates` have the prices from before any learning.
  Learner(std::vector<Candidate> candidates, std::vector<Entrant> entrants);

  /// The route for a transfer that stands for `turn` like it: `usual`, or a rival's that is due for a try.
  /// Nothing if `usual` has no rival, and so is not worth timing.
  std::optional<Route> route_to_time(const Route& usual, std::size_t bytes, unsigned turn);

  /// Takes the time of that transfer, or nothing if it says little of the path. Returns whether prices have changed.
  bool observe(const Route& route, const Route& usual, std::size_t bytes, std::optional<Seconds> time);

  bool has_learned() const { return has_learned_; }
  void reprice(std::vector<Candidate>& candidates) const;

 private:
  static constexpr unsigned kLeastWins = 6;

  /// A slowness is a time as a multiple of the starting price.
  struct Record {
    std::vector<Range> ranges;  ///< Empty for a rail that is not entered.
    std::array<double, 5> latest{1, 1, 1, 1, 1};
    std::uint64_t samples = 0;
    double factor = 1;  ///< The slowness that it is priced at.
    Seconds credit{};   ///< What its next try may lose.
    unsigned wins = 0;
    unsigned wasted_tries = 0;  ///< In a row.
    unsigned turns_to_wait = 0;

    /// Disturbances only ever add time.
    double slowness() const;
  };

  Seconds price(const Route& route, std::size_t bytes) const;
  Seconds expected(const Route& route, std::size_t bytes) const;
  void promote(Record& winner, double slowness, const Record& loser);

  std::vector<Candidate> candidates_;
  std::vector<Record> records_;  ///< By rail.
  std::size_t entrants_;
  std::size_t last_tried_ = 0;
  bool usual_is_due_ = true;
  bool has_learned_ = false;
  unsigned wins_needed_ = kLeastWins;
  unsigned calm_samples_ = 0;
};

}  // namespace fairlead
