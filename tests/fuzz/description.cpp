#include "topology/description.h"

#include <cmath>
#include <cstdint>
#include <cstdlib>

#include "base/error.h"

using namespace fairlead;

/// A description gives links with real costs and endpoints that can be named, or an error with its file and line.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  try {
    const topology::Graph graph = topology::parse_description({reinterpret_cast<const char*>(data), size}, "f");
    for (const topology::Link& link : graph.links()) {
      const Cost cost = link.type.cost;
      if (link.type.width == 0 || cost.per_byte.count() <= 0 || !std::isfinite(cost.at(1).count())) std::abort();
    }
    for (const topology::DeviceId gpu : graph.nodes().back().gpus) {
      if (graph.endpoint(graph.label(gpu)) != gpu) std::abort();
    }
  } catch (const Error& error) {
    const std::string_view text = error.what();
    if (!text.starts_with("f:") || text[2] < '1' || text[2] > '9') std::abort();
  }
  return 0;
}
