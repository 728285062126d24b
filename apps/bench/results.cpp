#include "bench/results.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <span>

#include "base/error.h"
#include "base/words.h"
#include "bench/plot.h"
#include "report/output.h"

namespace fairlead::bench {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::ordered_json;

constexpr int kFormat = 1;
constexpr double kWidestSteadySpread = 1.5;

constexpr Quantity kTime{"microseconds", [](const Point& point) { return point.seconds * 1e6; }};
constexpr Quantity kBandwidth{
    "MB/s", [](const Point& point) { return static_cast<double>(point.bytes) / point.seconds / 1e6; }};
constexpr Quantity kMessageRate{"million messages a second", [](const Point& point) { return 1e-6 / point.seconds; }};

const Point* find_point(const Series& series, std::size_t bytes) {
  const auto found = std::ranges::find(series.points, bytes, &Point::bytes);
  return found == series.points.end() ? nullptr : &*found;
}

void print_best_forced(const Table& table, std::size_t bytes) {
  const Series* best = nullptr;
  for (const Series& forced : std::span(table.series).subspan(2)) {
    const Point* point = find_point(forced, bytes);
    if (point != nullptr && (best == nullptr || point->seconds < find_point(*best, bytes)->seconds)) best = &forced;
  }
  if (best != nullptr) std::printf(" %12.2f  %s", kTime.of(*find_point(*best, bytes)), best->by.c_str());
}

Json json_of(const Results& results) {
  Json rows = Json::array();
  for (const Table& table : results.tables) {
    for (const Series& series : table.series) {
      for (const Point& point : series.points) {
        Json row = {{"test", table.test}, {"team", table.team},   {"ranks", table.ranks},
                    {"by", series.by},    {"bytes", point.bytes}, {"seconds", point.seconds}};
        if (table.peer != 0) row["peer"] = table.peer;
        if (table.test == "stream") {
          row["bytes_per_second"] = static_cast<double>(point.bytes) / point.seconds;
          row["messages_per_second"] = 1 / point.seconds;
        }
        row["spread"] = point.spread;
        row["carried_by"] = point.carried_by;
        rows.push_back(std::move(row));
      }
    }
  }
  Json job = {{"version", FAIRLEAD_VERSION},
              {"host_mpi", results.host_mpi},
              {"host_has_thread_multiple", results.host_has_thread_multiple},
              {"ranks", results.ranks},
              {"nodes", results.nodes},
              {"ranks_share_cores", results.ranks_share_cores},
              {"memory", results.gpu.empty() ? "host" : "gpu"}};
  if (!results.gpu.empty()) {
    job["gpu"] = results.gpu;
    job["host_is_staged"] = results.host_is_staged;
  }
  return {{"format", kFormat}, {"job", std::move(job)}, {"results", std::move(rows)}};
}

void write(const fs::path& path, const std::string& text) {
  try {
    report::write_whole(path, text);
  } catch (const Error& error) {
    throw Error("cannot write ", path.string(), ": ", error.what());
  }
}

}  // namespace

std::string Table::title() const {
  return concat(test, ", ", team, peer != 0 ? concat(" (ranks 0 and ", peer, ")") : concat(" (", ranks, " ranks)"));
}

std::string size_text(std::size_t bytes) {
  std::size_t power = 0;
  for (; bytes != 0 && bytes % 1024 == 0 && power < 3; ++power) bytes /= 1024;
  return concat(bytes, " ", std::array{"B", "KiB", "MiB", "GiB"}[power]);
}

void print(const Table& table) {
  const bool is_stream = table.test == "stream";
  std::printf("\n%s\n%8s %12s %12s %6s ", table.title().c_str(), "size", "host us", "Fairlead us", "ratio");
  if (is_stream) std::printf(" %9s %11s", "MB/s", "messages/s");
  std::printf(table.peer != 0 ? "  %-20s %12s\n" : "  %s\n", "route", "best forced");
  for (const Point& ours : table.series[1].points) {
    const Point& hosts = *find_point(table.series[0], ours.bytes);
    const bool is_steady = std::max(hosts.spread, ours.spread) <= kWidestSteadySpread;
    std::printf("%8s %12.2f %12.2f %6.2f%c", size_text(ours.bytes).c_str(), kTime.of(hosts), kTime.of(ours),
                hosts.seconds / ours.seconds, is_steady ? ' ' : '?');
    if (is_stream) std::printf(" %9.1f %11.0f", kBandwidth.of(ours), 1 / ours.seconds);
    std::printf("  %-*s", table.peer != 0 ? 20 : 0, join(ours.carried_by, " ").c_str());
    print_best_forced(table, ours.bytes);
    std::printf("\n");
  }
  std::fflush(stdout);
}

void prepare_folder(const std::string& folder) {
  std::error_code error;
  fs::create_directories(folder, error);
  if (!error && access(folder.c_str(), W_OK | X_OK) == 0) return;
  throw Error("cannot write in ", folder, ": ", error ? error.message() : std::strerror(errno),
              ". Name another folder with --output");
}

void save(const Results& results, const std::string& folder) {
  write(fs::path(folder) / "results.json", json_of(results).dump(1, ' ', false, Json::error_handler_t::replace) + "\n");
  const std::string caption =
      concat("Host: ", results.host_mpi, results.host_has_thread_multiple ? ", with MPI_THREAD_MULTIPLE" : "",
             ". Buffers: ", results.gpu.empty() ? "host memory" : results.gpu, ".");
  for (const Table& table : results.tables) {
    const auto draw = [&](const std::string& name, const Quantity& quantity) {
      write(fs::path(folder) / concat(table.team, "-", name, ".svg"), plot(table, quantity, caption));
    };
    if (table.test == "stream") {
      draw("bandwidth", kBandwidth);
      draw("message-rate", kMessageRate);
    } else if (table.test != "barrier") {
      draw(table.test, kTime);
    }
  }
}

}  // namespace fairlead::bench
