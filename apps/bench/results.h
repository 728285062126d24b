#pragma once

#include <cstddef>
#include <string>
#include <vector>

namespace fairlead::bench {

struct Point {
  std::size_t bytes = 0;
  double seconds = 0;                   ///< For one message or call.
  double spread = 1;                    ///< The upper quartile of its samples over the lower.
  std::vector<std::string> carried_by;  ///< The routes that rank 0's payload took.
};

struct Series {
  std::string by;  ///< "host", "fairlead", or a forced route.
  std::vector<Point> points;
};

/// One test on one team of ranks. The host's series is the first, and Fairlead's the second.
struct Table {
  std::string test;
  std::string team;
  int ranks = 0;
  int peer = 0;  ///< Rank 0's, in a test of messages; otherwise 0.
  std::vector<Series> series;

  std::string title() const;
};

struct Results {
  std::string host_mpi;
  bool host_has_thread_multiple = false;
  int ranks = 0;
  int nodes = 0;
  bool ranks_share_cores = false;
  std::string gpu;  ///< Rank 0's; empty for host memory.
  bool host_is_staged = false;
  std::vector<Table> tables;
};

/// As in "64 KiB".
std::string size_text(std::size_t bytes);

void print(const Table& table);

/// Makes the folder. Throws Error now, rather than after measuring, if it cannot be written.
void prepare_folder(const std::string& folder);
/// Writes results.json and the plots. Throws Error.
void save(const Results& results, const std::string& folder);

}  // namespace fairlead::bench
