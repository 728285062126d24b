// Gives the report plugin the records of a job that is too large to run here:
//   simulated_job PATH RANKS halo|everyone NAME
// Ranks exchange halos on a square grid, or each sends to all. One works longer than the rest. NAME is every text that
// a job or its machine chooses.

#include <bit>
#include <cmath>
#include <iostream>
#include <map>
#include <random>
#include <string>

#include "base/installation.h"
#include "base/settings.h"
#include "base/text.h"
#include "select/observer.h"
#include "transport/loader.h"

namespace fairlead {
namespace {

constexpr int kRanksOnNode = 32;
constexpr std::uint64_t kSteps = 20'000;
constexpr std::uint64_t kHaloBytes = 24'000;
constexpr Seconds kRunTime{60};

struct Simulation {
  int ranks;
  bool everyone;
  std::string name;
  std::minstd_rand dice{1};

  int slow_rank() const { return ranks * 2 / 3; }

  std::vector<int> peers_of(int rank) const {
    const auto side = static_cast<int>(std::sqrt(ranks));
    std::vector<int> peers;
    for (const int step : {1, -1, side, -side}) peers.push_back((rank + step + ranks) % ranks);
    for (int peer = 0; everyone && peer < ranks; ++peer) {
      if (peer != rank) peers.push_back(peer);
    }
    return peers;
  }

  void add_traffic(RankRecord& record) const {
    record.traffic = {{"shm", "memory", Protocol::kEager}, {"ucx", name, Protocol::kEager}};
    for (const int peer : peers_of(record.rank)) {
      Traffic& route = record.traffic[peer / kRanksOnNode == record.rank / kRanksOnNode ? 0 : 1];
      const std::uint64_t size = record.peers.size() < 4 ? kHaloBytes : 8;
      record.peers.push_back({peer, route.transport, route.device, kSteps * size});
      route.messages += kSteps;
      route.bytes += kSteps * size;
      Volume& alike = record.sizes[std::bit_width(size)];
      alike = {alike.messages + kSteps, alike.bytes + kSteps * size};
    }
  }

  void add_times(RankRecord& record) {
    const double luck = std::uniform_real_distribution(0.9, 1.1)(dice);
    const Seconds waiting = record.rank == slow_rank() ? Seconds(0) : luck * Seconds(record.rank < ranks / 4 ? 8 : 13);
    record.calls = {{"MPI_Waitall", kSteps, luck * Seconds(3) + waiting * 0.25},
                    {"MPI_Allreduce", 5 * kSteps, Seconds(2) + waiting * 0.75},
                    {"MPI_Isend", 4 * kSteps, Seconds(0.5)},
                    {"MPI_File_write_all", 10, Seconds(1.5)}};
    record.host_calls = {{record.calls.back(), "MPI-IO"}};
    record.collectives = {{"allreduce", "halving", 5 * kSteps}};
    if (record.rank == slow_rank()) return;
    std::map<int, Seconds> blame = {{slow_rank(), waiting * 0.5}};
    const std::vector<int> peers = peers_of(record.rank);
    for (const int peer : peers) blame[peer] += waiting * 0.5 / peers.size();
    for (const auto& [peer, time] : blame) record.late_senders.push_back({peer, kSteps, time});
  }

  RankRecord record_of(int rank) {
    RankRecord record;
    record.rank = rank;
    record.ranks = ranks;
    record.host = concat(name, "-", rank / kRanksOnNode);
    record.start_up = Seconds(0.2);
    record.elapsed = kRunTime;
    add_traffic(record);
    add_times(record);
    record.decisions.emplace_back().profile = concat("unlike any other: ", rank);
    if (everyone || rank / kRanksOnNode == 1)
      record.fallbacks = {concat("going without ", name, " on rank ", everyone ? rank : 32)};
    if (everyone || rank == 1) record.failovers = {{0, "ucx", name, concat(name, " lost its carrier"), 2, true}};
    return record;
  }
};

int simulate(const std::string& path, Simulation simulation) {
  const auto plugin = Loader({}, Installation::find()).load_private<ObserverTable>(FAIRLEAD_PLUGIN_OBSERVER, "report");
  if (!plugin.table) {
    std::cerr << plugin.problem << '\n';
    return 1;
  }
  std::vector<std::string> summaries(simulation.ranks);
  for (int rank = 0; rank < simulation.ranks; ++rank)
    summaries[rank] = plugin.table->summarize(simulation.record_of(rank));
  JobRecord job;
  job.id = job.program = job.host_mpi = simulation.name;
  job.ranks = simulation.ranks;
  job.nodes = (job.ranks + kRanksOnNode - 1) / kRanksOnNode;
  plugin.table->publish(path, Settings(), job, summaries);
  return 0;
}

}  // namespace
}  // namespace fairlead

int main(int count, char** words) {
  if (count != 5) return 2;
  return fairlead::simulate(words[1], {std::atoi(words[2]), words[3] == std::string_view("everyone"), words[4]});
}
