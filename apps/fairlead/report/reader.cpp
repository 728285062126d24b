#include <algorithm>
#include <map>

#include "base/words.h"
#include "report/field.h"
#include "report/run.h"

namespace fairlead::report {
namespace {

constexpr std::uint64_t kKnownFormat = 1;
constexpr std::uint64_t kMostRanks = 1 << 24;
constexpr std::uint64_t kMostCellsAcross = 256;
constexpr const char* kWhatAReportIs = "; a job writes one to the path in FAIRLEAD_REPORT";

nlohmann::json parse_json(std::string_view text, const std::string& file) {
  if (trim(text).empty()) throw Error(file, " is empty; its disk may have been full, or the job is yet to end");
  if (!trim(text).starts_with('{')) throw Error(file, " is not a report: it holds no JSON object", kWhatAReportIs);
  // After a crash, a file system may pad a file with zeros.
  text = text.substr(0, text.find_last_not_of('\0') + 1);
  try {
    return nlohmann::json::parse(text);
  } catch (const nlohmann::json::parse_error& error) {
    if (error.byte <= text.size()) throw Error(file, " is damaged: it stops being JSON at byte ", error.byte);
    throw Error(file, " is cut short after ", text.size(), " bytes; if it is a copy, copy it again");
  } catch (const nlohmann::json::exception&) {
    throw Error(file, " is damaged: a number in it is out of range");
  }
}

void require_report(const nlohmann::json& json, const std::string& file) {
  if (json.contains("traceEvents")) throw Error(file, " is a trace, not a report; open it in Perfetto");
  const auto format = json.find("format");
  if (format != json.end() && format->is_number_unsigned() && format->get<std::uint64_t>() > kKnownFormat) {
    throw Error(file, " is in format ", format->get<std::uint64_t>(), ", which is newer than this Fairlead ",
                FAIRLEAD_VERSION, " reads (", kKnownFormat, "); use the version that wrote it");
  }
  if (format == json.end() || !json.contains("job")) {
    throw Error(file, " is not a report: it lacks the key `", format == json.end() ? "format" : "job", "`",
                kWhatAReportIs);
  }
}

template <typename Row, typename Number>
void sort_falling(std::vector<Row>& rows, Number Row::*key) {
  std::stable_sort(rows.begin(), rows.end(), [key](const Row& a, const Row& b) { return a.*key > b.*key; });
}

std::uint64_t rank_in(const Run& run, const Field& field) { return field.count_within(0, run.job_ranks - 1); }

Run::Call call_in(const Field& call, std::string function) {
  return {std::move(function), call["calls"].count(), call["seconds"].seconds(),
          call.optional("max_rank_seconds").seconds(), call.optional("cause").text()};
}

void read_job(const Field& root, Run& run) {
  root["format"].count_within(kKnownFormat, kKnownFormat);
  const Field job = root["job"];
  run.id = job.optional("id").text();
  run.program = job.optional("program").text();
  run.version = job.optional("version").text();
  run.host_mpi = job.optional("host_mpi").text();
  run.sums = job.optional("sums").text();
  run.job_ranks = job["ranks"].count_within(1, kMostRanks);
  run.nodes = job["nodes"].count_within(1, run.job_ranks);
  run.ranks_per_core = std::max<std::uint64_t>(job.optional("ranks_per_core").count(), 1);
  run.disabled = job["disabled"].flag();
  run.start_up_seconds = root.optional("start_up_seconds").seconds();
  const Field partial = root.optional("partial");
  if (partial.is_absent()) return;
  const Field call = partial.optional("unfinished_call");
  run.partial = {partial["ended_by"].text(), rank_in(run, partial["rank"]),
                 call.is_absent() ? std::nullopt : std::optional(call_in(call, call["function"].text()))};
}

void read_peers(const Field& peers, std::uint64_t rank, Run& run) {
  std::map<std::uint64_t, Run::Pair> pairs;
  for (const Field& row : peers.items()) {
    const std::uint64_t peer = rank_in(run, row["peer"]);
    Run::Pair& pair = pairs.try_emplace(peer, Run::Pair{rank, peer}).first->second;
    pair.bytes += row["bytes"].count();
    const std::string transport = row["transport"].text();
    if (pair.transports.find(transport) != std::string::npos) continue;
    pair.transports += (pair.transports.empty() ? "" : ", ") + transport;
  }
  for (auto& [peer, pair] : pairs) run.pairs.push_back(std::move(pair));
}

void read_ranks(const Field& ranks, Run& run) {
  for (const Field& row : ranks.items()) {
    Run::Rank rank{rank_in(run, row["rank"]),
                   row.optional("host").text(),
                   row["seconds"].seconds(),
                   row["mpi_seconds"].seconds(),
                   row.optional("waiting_seconds").seconds(),
                   ""};
    ranks.expect(run.ranks.empty() || run.ranks.back().rank < rank.rank, "in rising order of rank");
    double longest = 0;
    for (const Field& call : row.optional("calls").members()) {
      if (call.seconds() >= longest) rank.longest_call = call.key();
      longest = std::max(longest, call.seconds());
    }
    read_peers(row.optional("peers"), rank.rank, run);
    run.ranks.push_back(std::move(rank));
  }
  ranks.expect(!run.ranks.empty(), "a list of at least one rank");
  sort_falling(run.pairs, &Run::Pair::bytes);
}

void read_times(const Field& root, Run& run) {
  for (const Field& call : root["calls"].members()) run.calls.push_back(call_in(call, call.key()));
  for (const Field& call : root.optional("host_calls").items()) {
    run.host_calls.push_back(call_in(call, call["function"].text()));
  }
  for (const Field& late : root.optional("late_senders").items()) {
    run.late_senders.push_back({rank_in(run, late["rank"]), late["messages"].count(), late["waiting_ranks"].count(),
                                late["seconds"].seconds()});
  }
  sort_falling(run.calls, &Run::Call::seconds);
  sort_falling(run.host_calls, &Run::Call::seconds);
  sort_falling(run.late_senders, &Run::LateSender::seconds);
}

void read_matrix(const Field& matrix, Run& run) {
  if (matrix.is_absent()) return;
  const std::uint64_t least = (run.job_ranks + kMostCellsAcross - 1) / kMostCellsAcross;
  run.ranks_per_cell = matrix["ranks_per_cell"].count_within(least, run.job_ranks);
  const std::uint64_t last = (run.job_ranks - 1) / run.ranks_per_cell;
  for (const Field& cell : matrix["cells"].items()) {
    const std::vector<Field> parts = cell.items();
    cell.expect(parts.size() == 3, "a list of three numbers");
    run.cells.push_back({parts[0].count_within(0, last), parts[1].count_within(0, last), parts[2].count()});
  }
  sort_falling(run.cells, &Run::Pair::bytes);
}

void read_traffic(const Field& root, Run& run) {
  for (const Field& total : root["transports"].members()) {
    run.transports.push_back({total.key(), "", "", total["messages"].count(), total["bytes"].count()});
  }
  for (const Field& route : root.optional("routes").items()) {
    run.routes.push_back({route["transport"].text(), route["device"].text(), route["protocol"].text(),
                          route["messages"].count(), route["bytes"].count()});
  }
  if (const Field self = root.optional("self"); self.optional("messages").count() != 0) {
    run.routes.push_back({"self", "", "", self["messages"].count(), self["bytes"].count()});
  }
  for (const Field& size : root.optional("sizes").items()) {
    run.sizes.push_back({size["from"].count(), size["messages"].count(), size["bytes"].count()});
  }
  for (const Field& collective : root.optional("collectives").members()) {
    for (const Field& calls : collective.members()) {
      run.collectives.push_back({collective.key(), calls.key(), calls.count()});
    }
  }
  sort_falling(run.transports, &Run::Route::bytes);
  sort_falling(run.routes, &Run::Route::bytes);
  sort_falling(run.collectives, &Run::Collective::calls);
}

void read_troubles(const Field& root, Run& run) {
  for (const Field& row : root.optional("fallbacks").items()) {
    run.fallbacks.push_back({row["text"].text(), rank_in(run, row["first_rank"]), row["times"].count()});
  }
  for (const Field& row : root.optional("failovers").items()) {
    run.failovers.push_back({rank_in(run, row["rank"]), rank_in(run, row["peer"]), row["transport"].text(),
                             row["device"].text(), row["cause"].text(), row["times"].count(), row["back"].flag()});
  }
  run.failed_links = std::max<std::uint64_t>(root.optional("failed_links").count(), run.failovers.size());
}

}  // namespace

Run parse_run(std::string_view text, const std::string& path) {
  Run run;
  run.file = printable(path);
  const nlohmann::json json = parse_json(text, run.file);
  require_report(json, run.file);
  try {
    const Field root(json);
    read_job(root, run);
    read_ranks(root["ranks"], run);
    read_times(root, run);
    read_traffic(root, run);
    read_matrix(root.optional("matrix"), run);
    read_troubles(root, run);
  } catch (const Error& error) {
    throw Error(run.file, " is damaged: ", error.what());
  }
  return run;
}

}  // namespace fairlead::report
