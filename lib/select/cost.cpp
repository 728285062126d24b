#include "select/cost.h"

#include <algorithm>
#include <cstdint>

namespace fairlead {

CostCurve::CostCurve(Cost line) : pieces_{{SIZE_MAX, line}} {}

CostCurve CostCurve::through(const std::vector<Sample>& samples, Seconds slope) {
  const auto line_from = [&slope](const Sample& start) {
    return Cost{start.time - slope * static_cast<double>(start.bytes), slope};
  };
  Sample last = samples.front();
  CostCurve curve;
  curve.pieces_ = {{last.bytes, {last.time, {}}}};
  for (const Sample& sample : samples) {
    if (sample.bytes <= last.bytes) continue;
    const Sample next{sample.bytes, std::max(sample.time, last.time)};
    slope = (next.time - last.time) / static_cast<double>(next.bytes - last.bytes);
    curve.pieces_.push_back({next.bytes, line_from(last)});
    last = next;
  }
  curve.pieces_.push_back({SIZE_MAX, line_from(last)});
  return curve;
}

Seconds CostCurve::at(std::size_t bytes) const {
  return std::ranges::lower_bound(pieces_, bytes, {}, &Piece::up_to)->cost.at(bytes);
}

}  // namespace fairlead
