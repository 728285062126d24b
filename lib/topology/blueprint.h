#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <string>
#include <vector>

#include "topology/document.h"
#include "topology/graph.h"

namespace fairlead::topology {

inline constexpr std::size_t kDeepestNesting = 8;

struct Part;

/// A device's place among those of one copy of a part.
using Offset = std::uint32_t;

/// `count` like devices, or copies of another part.
struct Member {
  std::size_t line = 0;
  std::string name;
  unsigned count = 1;
  const Part* part = nullptr;
  Device device{};  ///< If there is no part.
  Offset first = 0;
};

/// The links that one entry of `links` makes.
struct Bundle {
  std::size_t line = 0;
  LinkType type;
  bool has_own_latency = false;
  std::vector<std::pair<Offset, Offset>> ends{};
};

/// A node, a group or the cluster. Its totals include those of the parts in it.
struct Part {
  std::string name;
  bool is_node = false;
  std::vector<Member> members{};
  std::vector<Bundle> bundles{};
  std::size_t devices = 0;
  std::size_t links = 0;
  std::size_t depth = 1;
};

/// A description that has been read and found within the limits, but not yet multiplied out.
struct Blueprint {
  std::deque<Part> parts;
  const Part* whole = nullptr;
  std::vector<std::string> notes;
};

/// Throws Mistake.
Blueprint read_blueprint(const Value& document);

}  // namespace fairlead::topology
