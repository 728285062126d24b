#include "report/comparison.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "base/text.h"
#include "report/charts.h"
#include "report/figures.h"

namespace fairlead::report {
namespace {

using Change = Comparison::Change;

constexpr double kNoise = 0.03;
constexpr double kLeastSeconds = 1e-6;

std::vector<Change> changes_between(const Run& before, const Run& after) {
  std::map<std::string, Change> by_function;
  for (const Run::Call& call : before.calls) {
    by_function[call.function] = {call.function, call.calls, 0, before.per_rank(call.seconds), 0};
  }
  for (const Run::Call& call : after.calls) {
    Change& change = by_function.try_emplace(call.function, Change{call.function}).first->second;
    change.calls_after = call.calls;
    change.seconds_after = after.per_rank(call.seconds);
  }
  std::vector<Change> changes;
  changes.reserve(by_function.size());
  for (auto& [function, change] : by_function) changes.push_back(std::move(change));
  std::stable_sort(changes.begin(), changes.end(),
                   [](const Change& a, const Change& b) { return std::abs(a.saved()) > std::abs(b.saved()); });
  return changes;
}

/// The number of such calls follows the MPI's speed, rather than the program's work.
bool is_poll(std::string_view function) {
  return function.starts_with("MPI_Test") || function == "MPI_Iprobe" || function == "MPI_Improbe" ||
         function == "MPI_Waitsome" || function == "MPI_Request_get_status" || function == "MPI_Win_test" ||
         function.ends_with("_c2f") || function.ends_with("_f2c");
}

/// Rounding may move a solver's steps, or a few atoms, so the counts need not be equal.
std::optional<std::string> difference_in_work(const std::vector<Change>& changes) {
  constexpr double kTolerance = 0.05;
  const auto gap = [](const Change& change) {
    return is_poll(change.function)
               ? 0
               : std::abs(static_cast<double>(change.calls_before) - static_cast<double>(change.calls_after));
  };
  double gaps = 0;
  double calls = 0;
  for (const Change& change : changes) {
    gaps += gap(change);
    if (!is_poll(change.function)) calls += static_cast<double>(std::max(change.calls_before, change.calls_after));
  }
  if (share(gaps, calls) <= kTolerance) return std::nullopt;
  const Change& widest = *std::ranges::max_element(changes, {}, gap);
  return concat("They did different work: ", whole_number(widest.calls_before), " and ",
                whole_number(widest.calls_after), " calls of ", widest.function, ".");
}

std::vector<std::string> obstacles_to(const Comparison& both) {
  const Run& a = both.before;
  const Run& b = both.after;
  std::vector<std::string> obstacles;
  const auto require_equal = [&](const char* what, const auto& first, const auto& second) {
    if (first != second) obstacles.push_back(concat("They differ in ", what, ": ", first, " and ", second, "."));
  };
  if (!a.program.empty() && !b.program.empty()) require_equal("their program", a.program, b.program);
  require_equal("ranks", a.job_ranks, b.job_ranks);
  require_equal("nodes", a.nodes, b.nodes);
  require_equal("ranks to a core", a.ranks_per_core, b.ranks_per_core);
  for (const Run* run : {&a, &b}) {
    if (run->partial) {
      obstacles.push_back(concat(run->file, " is partial: its job was ended by ", run->partial->ended_by, "."));
    } else if (run->missing_ranks() != 0) {
      obstacles.push_back(concat(run->file, " lacks ", counted(run->missing_ranks(), "rank"), "."));
    } else if (Times(*run).longest < kLeastSeconds) {
      obstacles.push_back(concat(run->file, " took no time."));
    }
  }
  if (const auto difference = difference_in_work(both.changes); difference && obstacles.empty()) {
    obstacles.push_back(*difference);
  }
  return obstacles;
}

bool shows_fairleads_gain(const Comparison& both) { return both.before.disabled && !both.after.disabled; }

std::string verdict_on(const Comparison& both, const Times& before, const Times& after) {
  if (!both.speed_up) return "These runs are not comparable, so they do not show what was gained.";
  const double ratio = *both.speed_up;
  const bool is_gain = shows_fairleads_gain(both);
  const std::string times = concat(duration(after.longest), " against ", duration(before.longest), ".");
  if (std::abs(ratio - 1) < kNoise) {
    return concat(is_gain ? "Fairlead made no clear difference: " : "There is no clear difference: ", times);
  }
  return concat(is_gain ? "With Fairlead the run was " : "The second run was ", decimal(std::max(ratio, 1 / ratio), 2),
                ratio > 1 ? " times as fast: " : " times as slow: ", times);
}

void explain_change(const Comparison& both, const Times& before, const Times& after,
                    std::vector<std::string>& findings) {
  const double speed_up = both.speed_up.value_or(1);
  const double saved_in_mpi = before.in_mpi - after.in_mpi;
  const double saved_outside = before.total - after.total - saved_in_mpi;
  findings.push_back(concat("A rank's time in MPI went from ", duration(before.in_mpi), " (",
                            percent(before.in_mpi, before.total), " of the run) to ", duration(after.in_mpi), " (",
                            percent(after.in_mpi, after.total), ")."));
  if (!both.changes.empty()) {
    const Change& main = both.changes.front();
    findings.push_back(concat("The largest change is in ", main.function, ": from ", duration(main.seconds_before),
                              " to ", duration(main.seconds_after), "."));
  }
  if (std::abs(saved_outside) > std::max(std::abs(saved_in_mpi) / 2, kNoise * before.total)) {
    findings.push_back(concat("Time outside MPI ", saved_outside > 0 ? "fell" : "rose", " by ",
                              duration(std::abs(saved_outside)),
                              ", so the machine's load or the input may be part of the cause."));
  }
  const double added = both.after.start_up_seconds - both.before.start_up_seconds;
  if (added > kNoise * before.longest) {
    findings.push_back(concat("MPI_Init, which these times leave out, took ", duration(added), " longer",
                              added > before.longest - after.longest && speed_up > 1 ? ": more than was saved." : "."));
  }
  if (const auto limit = limit_on_gain(both.after); limit && speed_up < 1 + kNoise) findings.push_back(*limit);
  if (both.before.host_mpi != both.after.host_mpi) findings.emplace_back("The runs had different host MPIs.");
  for (std::string& caveat : caveats_of(both.after)) findings.push_back(std::move(caveat));
  findings.emplace_back("This is one run of each. Repeat them to tell a few percent from chance.");
}

}  // namespace

Comparison compare(const Run& first, const Run& second) {
  const bool swaps = second.disabled && !first.disabled;
  Comparison both{swaps ? second : first, swaps ? first : second, {}, {}, {}};
  both.changes = changes_between(both.before, both.after);
  both.obstacles = obstacles_to(both);
  if (both.obstacles.empty()) both.speed_up = Times(both.before).longest / Times(both.after).longest;
  return both;
}

Page page_of(const Comparison& both) {
  const Times before(both.before);
  const Times after(both.after);
  const std::string first = shows_fairleads_gain(both) ? "host alone" : "first";
  const std::string second = shows_fairleads_gain(both) ? "Fairlead" : "second";
  Page page;
  page.title = both.after.program.empty() ? "Fairlead comparison" : "Fairlead comparison: " + both.after.program;
  page.subjects = {subject_line(both.before), subject_line(both.after)};
  page.verdict = verdict_on(both, before, after);
  page.findings = both.obstacles;
  if (both.speed_up) explain_change(both, before, after, page.findings);

  const auto row = [&](const std::string& name, double was, double is) {
    return Page::Row{{name, duration(was), duration(is), both.speed_up ? duration(was - is) : "-"}, {was, is}};
  };
  Page::Section totals{"Time",
                       "The run is that of the slowest rank; the next two are means.",
                       {{"", false}, {first}, {second}, {"saved"}},
                       {first, second}};
  totals.rows = {
      row("run", before.longest, after.longest), row("in MPI", before.in_mpi, after.in_mpi),
      row("outside MPI", std::max(before.total - before.in_mpi, 0.0), std::max(after.total - after.in_mpi, 0.0)),
      row("added to MPI_Init", both.before.start_up_seconds, both.after.start_up_seconds)};
  Page::Section calls{"Time by call",
                      "Means over the ranks; the largest changes come first.",
                      {{"call", false}, {first}, {second}, {"saved"}},
                      {first, second}};
  for (const Change& change : both.changes)
    calls.rows.push_back(row(change.function, change.seconds_before, change.seconds_after));
  Page::Section ranks{"Time by rank", "", {}};
  const double longest = std::max(before.longest, after.longest);
  ranks.charts = {{first, [&both, longest] { return draw_ranks(both.before, longest); }},
                  {second, [&both, longest] { return draw_ranks(both.after, longest); }}};
  page.sections = {totals, calls, ranks};
  return page;
}

}  // namespace fairlead::report
