// What `fairlead bench` runs in each rank. It has the whole library built in, so that one job can time MPI calls as a
// program gets them, the host's own calls, and routes that no MPI call can name.

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <optional>
#include <set>

#include "base/error.h"
#include "bench/race.h"
#include "calibrate/host_library.h"
#include "host/progress.h"
#include "host/relay.h"
#include "host/runtime.h"
#include "interpose/tables.h"

namespace fairlead::bench {
namespace {

using host::runtime;

/// Telling a peer's class takes a connection to it, so a large job is only sampled.
constexpr int kMostNodesLookedAt = 64;

struct World {
  World() {
    host::api.Comm_rank(MPI_COMM_WORLD, &rank);
    host::api.Comm_size(MPI_COMM_WORLD, &size);
  }

  /// Collective. The first rank with a problem states it.
  bool stops_on(const std::optional<std::string>& problem) const {
    int first = problem ? rank : size;
    MPI_Allreduce(MPI_IN_PLACE, &first, 1, MPI_INT, MPI_MIN, MPI_COMM_WORLD);
    if (problem && first == rank) warn(*problem);
    return first != size;
  }

  int rank = 0;
  int size = 0;
};

/// The first rank of a rank's node.
int node_of(int rank) { return runtime->engine.config().node_of[rank]; }

int count_nodes(const World& world) {
  int nodes = 0;
  for (int rank = 0; rank < world.size; ++rank) nodes += node_of(rank) == rank ? 1 : 0;
  return nodes;
}

/// Collective. Peers are of one class if they are on the same side of rank 0's node, and the same rails lead to them.
std::vector<int> a_peer_of_each_class(const World& world, bool on_gpu) {
  Engine& engine = runtime->engine;
  std::vector<int> peers;
  std::set<std::pair<bool, std::uint32_t>> classes;
  for (int peer = 1, nodes = 0; world.rank == 0 && peer < world.size; ++peer) {
    const bool on_node = node_of(peer) == 0;
    if (!on_node && (node_of(peer) != peer || ++nodes > kMostNodesLookedAt)) continue;
    engine.progress_until([&] { return engine.is_connected(peer); });
    std::uint32_t rails = 0;
    for (const Candidate& one :
         engine.candidates(peer, {.memory = on_gpu ? FAIRLEAD_MEMORY_GPU : FAIRLEAD_MEMORY_HOST})) {
      rails |= one.route.rails();
    }
    if (classes.emplace(on_node, rails).second) peers.push_back(peer);
  }
  int count = static_cast<int>(peers.size());
  MPI_Bcast(&count, 1, MPI_INT, 0, MPI_COMM_WORLD);
  peers.resize(count);
  MPI_Bcast(peers.data(), count, MPI_INT, 0, MPI_COMM_WORLD);
  return peers;
}

class Bench {
 public:
  Bench(const World& world, Request request) : world_(world), request_(std::move(request)) {}

  /// Throws Error if this rank cannot take part.
  void prepare() {
    if (world_.size < 2) throw Error(kNeedsTwoRanks);
    if (runtime == nullptr) throw Error("there is nothing to measure while Fairlead is disabled; see `fairlead info`");
    if (request_.peer >= world_.size) throw Error("--peer: the job's last rank is ", world_.size - 1);
    if (request_.on_gpu) {
      const std::vector<std::int32_t>& nodes = runtime->engine.config().node_of;
      gpu_.emplace(static_cast<int>(std::count(nodes.begin(), nodes.begin() + world_.rank, node_of(world_.rank))));
      if (!runtime->engine.copier().knows_gpus()) throw Error("Fairlead cannot use the GPU here; see `fairlead info`");
    }
    const std::size_t doubles = std::max<std::size_t>(2 * request_.largest / sizeof(double), world_.size);
    out_.emplace(doubles, gpu_ ? &*gpu_ : nullptr);
    in_.emplace(doubles, gpu_ ? &*gpu_ : nullptr);
    if (world_.rank == 0) prepare_folder(request_.folder);
  }

  void run() {
#ifndef FAIRLEAD_HOST_MPICH
    host::stop_moving_in_host();  // Open MPI's hook would slow the host's own calls. MPICH's thread sleeps through
                                  // them.
#endif
    interpose::switch_to(interpose::running_table());  // A report's timing of each call would slow Fairlead's.
    describe_job();
    const std::vector<int> peers =
        request_.peer != 0 ? std::vector{request_.peer} : a_peer_of_each_class(world_, request_.on_gpu);
    std::array<int, 2> met{};
    for (const int peer : peers) {
      const bool on_node = node_of(peer) == 0;
      const int ordinal = ++met[on_node];
      measure(concat(on_node ? "on-node" : "off-node", ordinal > 1 ? concat("-", ordinal) : ""),
              world_.rank == 0 || world_.rank == peer, peer);
    }
    measure("on-node", node_of(world_.rank) == 0);
    measure("off-node", node_of(world_.rank) == world_.rank);
    if (results_.nodes > 1 && results_.nodes < world_.size) measure("all", true);
    if (world_.rank != 0) return;
    save(results_, request_.folder);
    std::printf("\nSaved results.json and the plots in %s\n", request_.folder.c_str());
  }

 private:
  void describe_job() {
    int crowded = Backoff::is_crowded() ? 1 : 0;
    MPI_Allreduce(MPI_IN_PLACE, &crowded, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
    int level = MPI_THREAD_SINGLE;
    host::api.Query_thread(&level);
    results_ = {.host_mpi = host::library_version(),
                .host_has_thread_multiple = level == MPI_THREAD_MULTIPLE,
                .ranks = world_.size,
                .nodes = count_nodes(world_),
                .ranks_share_cores = crowded != 0,
                .gpu = gpu_ ? gpu_->name() : "",
                .host_is_staged = gpu_ && !host::host_takes_device_memory(),
                .tables = {}};
    if (world_.rank != 0) return;
    std::printf("Fairlead and %s. The ratio is the host's time over Fairlead's.\n", results_.host_mpi.c_str());
    std::printf("A ? marks one whose times were unsteady, as on a busy node.\n");
    if (results_.host_has_thread_multiple) {
      std::printf(
          "The host runs with MPI_THREAD_MULTIPLE, as Fairlead needs. Alone, it may be quicker at small sizes.\n");
    }
    if (results_.host_is_staged) std::printf("This host takes no GPU memory, so it is given copies in host memory.\n");
    if (results_.ranks_share_cores) warn("ranks share cores, so these times say little. Give each a core of its own");
  }

  /// Collective over the world. With a `peer` of rank 0 it times messages, and otherwise collectives.
  void measure(const std::string& name, bool is_member, int peer = 0) {
    Team team{.name = name, .other = world_.rank == 0 ? peer : 0};
    MPI_Comm_split(MPI_COMM_WORLD, is_member ? 0 : MPI_UNDEFINED, world_.rank, &team.comm);
    if (!is_member) return;
    host::api.Comm_rank(team.comm, &team.rank);
    host::api.Comm_size(team.comm, &team.size);
    for (const Test& test : kTests) {
      const bool is_wanted = request_.tests.empty() || std::ranges::count(request_.tests, test.name) != 0;
      if (!is_wanted || team.size < 2 || test.is_for_pairs != (peer != 0)) continue;
      results_.tables.push_back(race(test, team, request_, *out_, *in_));
      if (world_.rank == 0) print(results_.tables.back());
    }
    MPI_Comm_free(&team.comm);
  }

  const World& world_;
  Request request_;
  std::optional<Gpu> gpu_;
  std::optional<Memory> out_, in_;
  Results results_;
};

bool run(const Request& request) {
  const World world;
  Bench bench(world, request);
  std::optional<std::string> problem;
  try {
    bench.prepare();
  } catch (const Error& error) {
    problem = error.what();
  } catch (const std::bad_alloc&) {
    problem = "there is not enough memory for the buffers; lower --largest";
  }
  if (world.stops_on(problem)) return false;
  bench.run();
  return true;
}

}  // namespace
}  // namespace fairlead::bench

int main(int count, char** arguments) {
  using namespace fairlead;
  if (count != 1 + bench::Request::kWords) {
    warn("this program is a part of `fairlead bench`; run that instead");
    return EXIT_FAILURE;
  }
  bool succeeded = false;
  try {
    host::load_host_library();
    setenv("FAIRLEAD_REPORT", "/dev/null", 1);  // Only a job with a report counts what each route carries.
    MPI_Init(nullptr, nullptr);
    succeeded = bench::run(bench::Request::of({arguments + 1, arguments + count}));
  } catch (const std::exception& error) {
    fatal(error.what());
  }
  MPI_Finalize();
  return succeeded ? EXIT_SUCCESS : EXIT_FAILURE;
}
