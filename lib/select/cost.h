#pragma once

#include <cstddef>
#include <vector>

#include "base/cost.h"

namespace fairlead {

struct Sample {
  std::size_t bytes = 0;
  Seconds time{};
};

/// A cost that is linear piece by piece, because caches and pipelines bend it.
class CostCurve {
 public:
  struct Piece {
    std::size_t up_to;  ///< The largest size that it covers.
    Cost cost;
  };

  explicit CostCurve(Cost line = {});

  /// Joins samples of rising size; there is at least one. Noise never makes the curve fall. Below the first sample
  /// it is flat. Past the last it keeps the slope between the last two, or `slope` if there is only one.
  static CostCurve through(const std::vector<Sample>& samples, Seconds slope);

  Seconds at(std::size_t bytes) const;

  /// In rising order; the last covers every larger size.
  const std::vector<Piece>& pieces() const { return pieces_; }

 private:
  std::vector<Piece> pieces_;
};

}  // namespace fairlead
