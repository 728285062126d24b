#include "host/machine.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <string>

namespace fairlead::host {
namespace {

struct Place {
  std::int32_t node;
  std::uint32_t kernel;  ///< Containers are nodes of their own, but share their machine's cores.
};

std::uint32_t kernel_id() {
  std::string id;
  std::getline(std::ifstream("/proc/sys/kernel/random/boot_id"), id);
  return id.empty() ? 0 : static_cast<std::uint32_t>(std::hash<std::string>{}(id));
}

int per_core(long ranks, long cores) { return static_cast<int>((ranks + cores - 1) / cores); }

/// Counts the ranks that can run on this rank's cores, and all the cores that those could move to.
int ranks_per_own_core(const Circle& node) {
  cpu_set_t mine;
  if (sched_getaffinity(0, sizeof mine, &mine) != 0) std::fill_n(reinterpret_cast<char*>(&mine), sizeof mine, ~0);
  cpu_set_t reachable = mine;
  int rivals = 0;
  for (const cpu_set_t& theirs : node.everyones(mine)) {
    cpu_set_t common;
    CPU_AND(&common, &mine, &theirs);
    if (CPU_COUNT(&common) == 0) continue;
    CPU_OR(&reachable, &reachable, &theirs);
    ++rivals;
  }
  return per_core(rivals, CPU_COUNT(&reachable));
}

}  // namespace

Machine Machine::survey(const Circle& world, const Circle& node) {
  const Place own{node.roots(world.rank()), kernel_id()};
  const std::vector<Place> places = world.everyones(own);
  Machine machine;
  for (const Place& place : places) machine.node_of.push_back(place.node);
  const long on_kernel = own.kernel == 0 ? 1 : std::ranges::count(places, own.kernel, &Place::kernel);
  const int sharing =
      std::max(ranks_per_own_core(node), per_core(on_kernel, std::max(sysconf(_SC_NPROCESSORS_ONLN), 1L)));
  machine.crowded = sharing > 1;
  machine.ranks_per_core = -world.minimum(-sharing);
  return machine;
}

std::vector<std::int32_t> Machine::ranks_on_node_of(int rank) const {
  std::vector<std::int32_t> ranks;
  for (int other = 0; other < std::ssize(node_of); ++other) {
    if (node_of[other] == node_of[rank]) ranks.push_back(other);
  }
  return ranks;
}

int Machine::nodes() const {
  int nodes = 0;
  for (int rank = 0; rank < std::ssize(node_of); ++rank) nodes += node_of[rank] == rank ? 1 : 0;
  return nodes;
}

}  // namespace fairlead::host
