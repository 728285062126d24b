#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace fairlead::report {

/// A report file, checked. Its texts are safe to print. Lists are in falling order of time or bytes, but for `ranks`
/// and `sizes`. Times and counts are summed over ranks.
struct Run {
  struct Call {
    std::string function;
    std::uint64_t calls = 0;
    double seconds = 0;
    double max_rank_seconds = 0;
    std::string cause{};  ///< Among `host_calls`.
  };
  struct Rank {
    std::uint64_t rank = 0;
    std::string host;
    double seconds = 0;
    double mpi_seconds = 0;
    double waiting_seconds = 0;
    std::string longest_call;
  };
  struct Route {
    std::string transport;
    std::string device;
    std::string protocol;
    std::uint64_t messages = 0;
    std::uint64_t bytes = 0;
  };
  struct Size {
    std::uint64_t from = 0;  ///< Up to twice as much.
    std::uint64_t messages = 0;
    std::uint64_t bytes = 0;
  };
  /// Between ranks, or in `cells` between groups of them.
  struct Pair {
    std::uint64_t from = 0;
    std::uint64_t to = 0;
    std::uint64_t bytes = 0;
    std::string transports{};
  };
  struct LateSender {
    std::uint64_t rank = 0;
    std::uint64_t messages = 0;
    std::uint64_t waiting_ranks = 0;
    double seconds = 0;
  };
  struct Collective {
    std::string name;
    std::string algorithm;
    std::uint64_t calls = 0;
  };
  struct Fallback {
    std::string text;
    std::uint64_t first_rank = 0;
    std::uint64_t times = 0;
  };
  struct Failover {
    std::uint64_t rank = 0;
    std::uint64_t peer = 0;
    std::string transport;
    std::string device;
    std::string cause;
    std::uint64_t times = 0;
    bool is_back = false;
  };
  struct Partial {
    std::string ended_by;
    std::uint64_t rank = 0;
    std::optional<Call> unfinished_call;
  };

  std::string file;
  std::string id;
  std::string program;
  std::string version;
  std::string host_mpi;
  std::string sums;
  std::uint64_t job_ranks = 0;
  std::uint64_t nodes = 0;
  std::uint64_t ranks_per_core = 1;
  bool disabled = false;
  std::optional<Partial> partial;
  double start_up_seconds = 0;

  std::vector<Rank> ranks;  ///< At least one.
  std::vector<Call> calls;
  std::vector<Call> host_calls;
  std::vector<LateSender> late_senders;
  std::vector<Route> transports;
  std::vector<Route> routes;
  std::vector<Size> sizes;
  std::vector<Pair> pairs;
  std::uint64_t ranks_per_cell = 1;
  std::vector<Pair> cells;
  std::vector<Collective> collectives;
  std::vector<Fallback> fallbacks;
  std::vector<Failover> failovers;
  std::uint64_t failed_links = 0;

  std::uint64_t missing_ranks() const { return job_ranks - ranks.size(); }
  double per_rank(double seconds) const { return seconds / static_cast<double>(ranks.size()); }
};

template <typename Row, typename Number>
double sum_of(const std::vector<Row>& rows, Number Row::*member) {
  double sum = 0;
  for (const Row& row : rows) sum += static_cast<double>(row.*member);
  return sum;
}

/// How a run's time divides. All but `longest` are means over its ranks, in seconds.
struct Times {
  explicit Times(const Run& run);

  double longest = 0;
  double total;
  double in_mpi;
  double waiting;  ///< For late senders; part of `in_mpi`.
  double in_host;  ///< In calls that were left to the host; part of `in_mpi`.
};

/// Each throws an Error that says what is wrong with the file.
Run read_run(const std::string& path);
Run parse_run(std::string_view text, const std::string& path);

}  // namespace fairlead::report
