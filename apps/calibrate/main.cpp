// What `fairlead calibrate` runs in each rank. Its one argument is the profile's path; empty for the usual one.

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <filesystem>

#include "base/error.h"
#include "base/installation.h"
#include "engine/measure.h"
#include "host/job.h"
#include "host/progress.h"
#include "host_library.h"
#include "report/output.h"
#include "select/profile.h"
#include "topology/fingerprint.h"

namespace fairlead::host {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kSmallest = 8;
constexpr std::size_t kLargest = 16 << 20;
constexpr int kPasses = 7;
/// A size that takes longer is the last, as the next would take twice that.
constexpr Seconds kLongestStudy{5};
constexpr Seconds kSlowestOnNode{10e-6};

struct Pair {
  bool on_node;
  int leader;
  int partner;
};

/// Off node, rank 0 leads. On node it is the first rank that has a neighbour.
std::vector<Pair> pairs_of(const Machine& machine) {
  const std::vector<std::int32_t>& node_of = machine.node_of;
  std::vector<Pair> pairs;
  for (int rank = 0; rank < std::ssize(node_of) && pairs.empty(); ++rank) {
    if (node_of[rank] != rank) pairs.push_back({true, node_of[rank], rank});
  }
  const auto stranger = std::ranges::find_if(node_of, [](int first_rank) { return first_rank != 0; });
  if (stranger != node_of.end()) pairs.push_back({false, 0, *stranger});
  return pairs;
}

std::optional<std::string> find_obstacle(const Job& job) {
  if (job.world().size() < 2) {
    return "calibrating takes two ranks or more. Run `mpirun -np 2 fairlead calibrate`; for the network too, give it "
           "two ranks on each of two nodes";
  }
  if (runtime == nullptr) return "there is nothing to calibrate while Fairlead is disabled; see `fairlead info`";
  if (job.machine().ranks_per_core > 1) {
    return "ranks share cores, so times would say little about routes. Start fewer ranks, or bind each to a core of "
           "its own, as in `mpirun -np 2 --bind-to core fairlead calibrate`";
  }
  return std::nullopt;
}

/// Throws Error now, rather than after measuring, if the profile could not be written.
fs::path prepare_output(fs::path path) {
  std::error_code error;
  if (path.empty()) {
    const fs::path folder = configuration_folders(Installation::find()).back();
    path = folder / concat(topology::fingerprint(), kProfileSuffix);
    fs::create_directories(folder, error);
  }
  path = fs::absolute(path);
  const auto refusal = [&](std::string_view cause) {
    return Error("cannot write ", path.string(), ": ", cause, ". Name another file with --output");
  };
  if (error) throw refusal(error.message());
  if (fs::is_directory(path, error)) throw refusal("it is a folder");
  if (access((path.parent_path() / "").c_str(), W_OK) != 0) throw refusal(std::strerror(errno));
  return path;
}

std::vector<Measurement> lead(const Pair& pair, std::uint64_t context) {
  std::printf("Measuring %s routes, between ranks %d and %d\n", pair.on_node ? "on-node" : "off-node", pair.leader,
              pair.partner);
  std::vector<Measurement> all;
  for (std::size_t bytes = kSmallest; bytes <= kLargest; bytes *= 2) {
    const Clock::time_point start = Clock::now();
    const auto row = study_routes(runtime->engine, pair.partner, context, {.bytes = bytes, .passes = kPasses});
    const Measurement best = std::ranges::min(row, {}, [](const Measurement& one) { return one.sample.time; });
    if (pair.on_node && all.empty() && best.sample.time > kSlowestOnNode) {
      throw Error("the ranks seem to take turns on one core. Calibrate on an idle node, with --bind-to core");
    }
    std::printf("%10zu B %12.2f us  %.32s/%s\n", bytes, best.sample.time.count() * 1e6, best.route.transport.data(),
                std::string(name_of(best.route.protocol)).c_str());
    std::fflush(stdout);
    all.insert(all.end(), row.begin(), row.end());
    if (since(start) > kLongestStudy && bytes > kEagerLimit) break;
  }
  end_measuring(runtime->engine, pair.partner, context);
  return all;
}

/// Lets one run measure a node and another the network.
void keep_unmeasured(Profile& profile) {
  try {
    const Profile old = read_profile(profile.path);
    for (const bool on_node : {false, true}) {
      if (old.fingerprint != profile.fingerprint || !profile.measured[on_node].empty()) continue;
      profile.measured[on_node] = old.measured[on_node];
    }
  } catch (const Error&) {
    return;  // There is nothing to keep.
  }
}

void save(Profile& profile) {
  keep_unmeasured(profile);
  try {
    report::write_whole(profile.path, profile_text(profile, topology::hardware_traits()));
  } catch (const Error& error) {
    throw Error("cannot write ", profile.path, ": ", error.what());
  }
  std::printf("Saved the profile as %s\n", profile.path.c_str());
  const fs::path path = profile.path;
  const auto holds_it = [&](const std::string& folder) {
    std::error_code ignored;
    return fs::equivalent(folder, path.parent_path(), ignored);
  };
  if (path.extension() != kProfileSuffix ||
      std::ranges::none_of(configuration_folders(Installation::find()), holds_it)) {
    std::printf("Jobs use it if FAIRLEAD_PROFILE names it.\n");
  }
  if (profile.measured[0].empty()) std::printf("It has no off-node routes. To add them, calibrate on two nodes.\n");
  if (profile.measured[1].empty()) std::printf("It has no on-node routes. To add them, put two ranks on one node.\n");
}

/// Collective. Why there can be no profile, on rank 0; nothing there if `profile` is ready for measurements.
std::optional<std::string> prepare(const Job& job, const char* output, Profile& profile) {
  const std::string own = topology::fingerprint();
  profile.fingerprint = own;
  job.world().broadcast(profile.fingerprint);
  if (job.world().any(own != profile.fingerprint)) {
    return "the nodes differ in hardware. Calibrate each kind of node in a run of its own";
  }
  if (auto obstacle = find_obstacle(job)) return obstacle;
  try {
    if (job.world().rank() == 0) profile.path = prepare_output(output);
    return std::nullopt;
  } catch (const Error& error) {
    return error.what();
  }
}

/// Returns whether it succeeded.
bool calibrate(const Job& job, const char* output) {
  const Circle& world = job.world();
  Profile profile;
  const std::optional<std::string> problem = prepare(job, output, profile);
  if (problem && world.rank() == 0) warn(*problem);
  if (world.any(problem.has_value())) return false;

  const std::uint64_t context = context_of(Communicators::kMeasuringId, Channel::kHousekeeping);
  for (const Pair& pair : pairs_of(job.machine())) {
    std::vector<Measurement>& measured = profile.measured[pair.on_node];
    if (world.rank() == pair.leader) measured = lead(pair, context);
    if (world.rank() == pair.partner) answer_measuring(runtime->engine, pair.leader, context);
    world.broadcast(measured, pair.leader);
  }
  if (world.rank() == 0) save(profile);
  return true;
}

int run(const char* output) {
  load_host_library();
  bind();
  if (const auto mismatch = find_mismatch()) throw Error(*mismatch);
  start_host(nullptr, nullptr);
  set_job_ender([] { api.Abort(MPI_COMM_WORLD, EXIT_FAILURE); });
  bool succeeded = false;
  {
    Job job(Job::Costs::kStated);
    try {
      succeeded = calibrate(job, output);
    } catch (const std::exception& error) {
      fatal(error.what());
    }
    job.end();
  }
  api.Finalize();
  return succeeded ? EXIT_SUCCESS : EXIT_FAILURE;
}

}  // namespace
}  // namespace fairlead::host

int main(int count, char** arguments) {
  try {
    if (count != 2) throw fairlead::Error("this program is a part of `fairlead calibrate`; run that instead");
    return fairlead::host::run(arguments[1]);
  } catch (const std::exception& error) {
    fairlead::warn(error.what());
    return EXIT_FAILURE;
  }
}
