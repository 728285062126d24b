// The first lines about one run: whether Fairlead could help it, and why.

#include <algorithm>
#include <map>

#include "base/text.h"
#include "report/figures.h"
#include "report/page.h"

namespace fairlead::report {
namespace {

constexpr double kSmallShare = 0.05;
constexpr double kMostShare = 0.5;
constexpr std::string_view kHostsTransport = "mpi";

std::string main_host_cause(const Run& run) {
  std::map<std::string, double> seconds;
  for (const Run::Call& call : run.host_calls) seconds[call.cause] += call.seconds;
  const auto main = std::ranges::max_element(seconds, {}, [](const auto& entry) { return entry.second; });
  return main == seconds.end() ? "" : main->first;
}

bool goes_through_host(const Run& run) {
  return !run.transports.empty() && run.transports.front().transport == kHostsTransport &&
         share(static_cast<double>(run.transports.front().bytes), sum_of(run.routes, &Run::Route::bytes)) > kMostShare;
}

std::string verdict_on(const Run& run, const Times& times) {
  const std::string in_mpi = percent(times.in_mpi, times.total);
  if (run.partial) return concat("This report is partial: the job was ended by ", run.partial->ended_by, ".");
  if (run.disabled) return concat("Fairlead was off. The host MPI took ", in_mpi, " of this run.");
  if (const auto limit = limit_on_gain(run)) return *limit;
  return concat("Fairlead is at work where it counts: MPI took ", in_mpi, " of this run, and Fairlead served ",
                percent(times.in_mpi - times.in_host, times.in_mpi), " of that time.");
}

std::string finding_on_time(const Run& run, const Times& times) {
  std::string text = concat("The run took ", duration(times.longest), ". A rank spent ", duration(times.in_mpi),
                            " in MPI (", percent(times.in_mpi, times.total), ")");
  if (!run.calls.empty()) {
    const Run::Call& call = run.calls.front();
    text += concat(", ", percent(run.per_rank(call.seconds), times.in_mpi), " of that in ", call.function);
  }
  return text + ".";
}

std::string finding_on_traffic(const Run& run) {
  const double bytes = sum_of(run.routes, &Run::Route::bytes);
  std::uint64_t messages = 0;
  for (const Run::Route& route : run.routes) messages += route.messages;
  std::string text = concat("Fairlead carried ", volume(bytes), " in ", counted(messages, "message"));
  for (std::size_t place = 0; place < std::min<std::size_t>(run.transports.size(), 3); ++place) {
    const Run::Route& total = run.transports[place];
    text +=
        concat(place == 0 ? ": " : ", ", percent(static_cast<double>(total.bytes), bytes), " over ", total.transport);
  }
  return text + ".";
}

}  // namespace

std::optional<std::string> limit_on_gain(const Run& run) {
  if (run.disabled) return std::nullopt;
  const Times times(run);
  if (share(times.in_mpi, times.total) < kSmallShare) {
    return concat("Fairlead can do little for this run: MPI took only ", percent(times.in_mpi, times.total), " of it.");
  }
  if (share(times.in_host, times.in_mpi) > kMostShare) {
    return concat("Fairlead can do little for this run: ", percent(times.in_host, times.in_mpi),
                  " of its MPI time is in calls that only the host serves.");
  }
  if (share(times.waiting, times.in_mpi) > kMostShare) {
    return concat("Late senders hold this run up: ", percent(times.waiting, times.in_mpi),
                  " of its MPI time is waiting. Look at ",
                  run.ranks_per_core > 1 ? "the number of cores" : "the balance of work",
                  run.nodes > 1 ? " and the network's latency." : " first.");
  }
  if (goes_through_host(run))
    return "Fairlead can do little for this run: most of its bytes went through the host MPI.";
  return std::nullopt;
}

std::string subject_line(const Run& run) {
  return concat(run.file, ": job ", run.id, ", ", counted(run.job_ranks, "rank"), " on ", counted(run.nodes, "node"),
                ", ", run.host_mpi.substr(0, std::min(run.host_mpi.find(','), run.host_mpi.find("\\x0a"))),
                run.disabled ? ", Fairlead off" : ", Fairlead " + run.version);
}

std::vector<std::string> caveats_of(const Run& run) {
  std::vector<std::string> caveats;
  if (!run.partial && run.missing_ranks() != 0) {
    caveats.push_back(
        concat("The figures lack ", counted(run.missing_ranks(), "rank"), ", which had no report plugin."));
  }
  if (run.failed_links != 0) {
    caveats.push_back(concat(counted(run.failed_links, "link"), " failed in use",
                             run.failovers.empty() ? "" : ", the first with: " + run.failovers.front().cause, "."));
  }
  if (!run.fallbacks.empty()) {
    const std::size_t others = run.fallbacks.size() - 1;
    caveats.push_back(
        concat("Fallback", others == 0 ? "" : concat(" (1 of ", others + 1, ")"), ": ", run.fallbacks.front().text));
  }
  if (run.ranks_per_core > 1) {
    caveats.push_back(
        concat("Up to ", run.ranks_per_core, " ranks shared a core, so time in MPI includes waiting for it."));
  }
  return caveats;
}

void judge(const Run& run, Page& page) {
  const Times times(run);
  page.verdict = verdict_on(run, times);
  std::vector<std::string>& findings = page.findings;
  if (run.partial) {
    const std::optional<Run::Call>& call = run.partial->unfinished_call;
    findings.push_back(
        concat("All figures are those of rank ", run.partial->rank, " alone",
               call ? concat(", which had been in ", call->function, " for ", duration(call->seconds)) : "", "."));
  }
  findings.push_back(finding_on_time(run, times));
  if (!run.disabled) findings.push_back(finding_on_traffic(run));
  if (share(times.waiting, times.in_mpi) >= kSmallShare && !run.late_senders.empty()) {
    const Run::LateSender& latest = run.late_senders.front();
    findings.push_back(concat("A rank waited ", duration(times.waiting), " for late senders. Rank ", latest.rank,
                              " caused the most: ", percent(run.per_rank(latest.seconds), times.waiting), " of it."));
  }
  if (!run.disabled && share(times.in_host, times.in_mpi) >= kSmallShare) {
    findings.push_back(concat(percent(times.in_host, times.in_mpi), " of MPI time was left to the host, chiefly for ",
                              main_host_cause(run), "."));
  }
  for (std::string& caveat : caveats_of(run)) findings.push_back(std::move(caveat));
  if (run.partial) return;
  findings.push_back(concat("To measure the gain, run it again ", run.disabled ? "without" : "with",
                            " FAIRLEAD_DISABLE=1 and pass both files to fairlead report."));
}

}  // namespace fairlead::report
