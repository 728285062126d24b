#pragma once

#include <cstdint>
#include <map>

#include "base/cost.h"
#include "engine/config.h"
#include "engine/rails.h"
#include "fairlead/memory.h"

namespace fairlead {

/// What routes depend on of a rank's GPU.
struct GpuSite {
  Cost leg;                                        ///< A copy to or from host memory.
  std::map<std::uint8_t, unsigned> adapter_turns;  ///< By rail, as in Offer.
};

/// Also takes GPU memory out of the readable kinds of the adapters that are too far away.
GpuSite survey_gpu(const fairlead_gpu_info& gpu, const EngineConfig& config, Rails& rails);

}  // namespace fairlead
