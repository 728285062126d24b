#pragma once

#include "select/lower_envelope.h"
#include "select/selector.h"

namespace fairlead::test {

/// As the plugin `cost`.
class Cheapest final : public Selector {
 public:
  std::vector<Range> plan(const Situation& situation, std::span<const Candidate> candidates) const override {
    return lower_envelope(candidates, situation.buffered_bytes, preference);
  }

  Preference preference;
};

}  // namespace fairlead::test
