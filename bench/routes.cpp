// Sets the automatic choice of route beside each forced one: mpirun -np 2 routes

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <span>

#include "base/error.h"
#include "engine/measure.h"
#include "host/job.h"
#include "host/progress.h"

namespace fairlead::host {
namespace {

constexpr std::size_t kLargest = 16 << 20;
constexpr std::uint64_t kContext = context_of(Communicators::kMeasuringId, Channel::kHousekeeping);

std::string label(const RouteName& route) {
  return concat(std::string(route.transport.begin(), std::ranges::find(route.transport, '\0')),
                route.ordinal == 0 ? "" : concat(":", route.ordinal), "/", name_of(route.protocol));
}

double microseconds(const Measurement& one) { return one.sample.time.count() * 1e6; }

/// Returns the automatic choice's time over the best forced one's.
double print_row(const std::vector<RouteName>& columns, const std::vector<Measurement>& row) {
  const std::span forced = std::span(row).first(row.size() - 1);
  std::printf("%9zu", row.back().sample.bytes);
  for (const RouteName& column : columns) {
    const auto found = std::ranges::find(forced, column, &Measurement::route);
    if (found == forced.end()) {
      std::printf(" %10s", "-");
    } else {
      std::printf(" %10.2f", microseconds(*found));
    }
  }
  const Measurement best = std::ranges::min(forced, {}, microseconds);
  const double ratio = row.back().sample.time / best.sample.time;
  std::printf(" %10.2f %9.2f  %s\n", microseconds(row.back()), ratio, label(best.route).c_str());
  std::fflush(stdout);
  return ratio;
}

void print_table(Engine& engine, bool strided) {
  std::vector<RouteName> columns;
  double worst = 0;
  for (std::size_t bytes = 8; bytes <= kLargest; bytes *= 2) {
    const int passes = bytes <= (1 << 20) ? 21 : 5;
    const std::vector<Measurement> row = study_routes(engine, 1, kContext, {bytes, strided, true, passes});
    if (columns.empty()) {
      std::printf("\n%s, microseconds a message\n%9s", strided ? "Strided" : "Contiguous", "bytes");
      for (const Measurement& one : std::span(row).first(row.size() - 1)) {
        columns.push_back(one.route);
        std::printf(" %10s", label(one.route).c_str());
      }
      std::printf(" %10s %9s  %s\n", "automatic", "auto/best", "best");
    }
    worst = std::max(worst, print_row(columns, row));
  }
  std::printf("The highest auto/best is %.2f.\n", worst);
}

void run() {
  Job job;
  if (job.world().size() != 2 || runtime == nullptr) job.world().stop_on("this takes two ranks, and Fairlead enabled");
  if (job.world().rank() == 0) {
    for (const bool strided : {false, true}) print_table(runtime->engine, strided);
    end_measuring(runtime->engine, 1, kContext);
  } else {
    answer_measuring(runtime->engine, 0, kContext);
  }
  job.end();
}

}  // namespace
}  // namespace fairlead::host

int main() {
  using namespace fairlead;
  try {
    host::bind();
    host::start_host(nullptr, nullptr);
    set_job_ender([] { MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE); });
    host::run();
  } catch (const std::exception& error) {
    fatal(error.what());
  }
  MPI_Finalize();
}
