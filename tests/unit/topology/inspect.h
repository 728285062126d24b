#pragma once

#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/words.h"
#include "support/scratch.h"
#include "transport/discovery.h"

namespace fairlead::topology {

/// Any file in it will do to find it.
inline Installation build_tree() { return Installation::of_command(BUILD_FOLDER "/build.ninja"); }

inline Graph load_source(std::string_view source) {
  return load_topology(source, build_tree(), Loader({}, build_tree()));
}

/// Every chip of a switch counts.
inline unsigned count(const Graph& graph, DeviceKind kind) {
  unsigned chips = 0;
  for (const Device& device : graph.devices()) chips += device.kind == kind ? device.chips : 0;
  return chips;
}

inline DeviceId named(const Graph& graph, std::string_view label) {
  for (DeviceId id = 0; id < graph.devices().size(); ++id) {
    if (graph.label(id) == label) return id;
  }
  throw Error("no device is called ", label);
}

/// Such as "cpu0 PCIe 4 x16, gpu1 NVLink 3 x4".
inline std::string neighbours(const Graph& graph, std::string_view label) {
  const DeviceId device = named(graph, label);
  std::vector<std::string> parts;
  for (const LinkId id : graph.links_of(device)) {
    parts.push_back(graph.label(graph.link(id).other_end(device)) + " " + graph.link(id).type.label());
  }
  return join(parts, ", ");
}

/// What links of one kind, or of any, lead to from `start`.
inline std::vector<DeviceId> reach(const Graph& graph, DeviceId start, std::string_view kind = {}) {
  std::vector<DeviceId> found{start};
  std::vector<bool> seen(graph.devices().size());
  seen[start] = true;
  for (std::size_t next = 0; next < found.size(); ++next) {
    for (const LinkId id : graph.links_of(found[next])) {
      const DeviceId end = graph.link(id).other_end(found[next]);
      if (seen[end] || (!kind.empty() && graph.link(id).type.kind != kind)) continue;
      seen[end] = true;
      found.push_back(end);
    }
  }
  return found;
}

inline unsigned nvlink_domain_size(const Graph& graph) {
  unsigned gpus = 0;
  for (const DeviceId id : reach(graph, graph.endpoint("gpu0"), link_kind::kNvlink)) {
    gpus += graph.device(id).kind == DeviceKind::gpu ? 1 : 0;
  }
  return gpus;
}

inline testing::AssertionResult says(const std::string& text, std::string_view part) {
  if (text.find(part) != std::string::npos) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "`" << text << "` lacks `" << part << "`";
}

template <typename Action>
std::string error_of(Action action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}

using test::Scratch;

}  // namespace fairlead::topology
