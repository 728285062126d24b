// The tables about one run.

#include <algorithm>

#include "base/text.h"
#include "report/charts.h"
#include "report/figures.h"
#include "report/page.h"

namespace fairlead::report {
namespace {

using Section = Page::Section;

Section calls_of(const Run& run) {
  Section section{"Time by call",
                  "Times are means over the ranks, beside that of the rank which spent most.",
                  {{"call", false}, {"calls"}, {"time"}, {"of MPI"}, {"slowest rank"}, {"a call"}},
                  {"time"}};
  const double all = sum_of(run.calls, &Run::Call::seconds);
  for (const Run::Call& call : run.calls) {
    section.rows.push_back(
        {{call.function, whole_number(call.calls), duration(run.per_rank(call.seconds)), percent(call.seconds, all),
          duration(call.max_rank_seconds), duration(share(call.seconds, static_cast<double>(call.calls)))},
         {call.seconds}});
  }
  return section;
}

Section ranks_of(const Run& run) {
  constexpr std::size_t kFewRanks = 8;
  Section section{"Time by rank",
                  "A rank with little time in MPI is one that the others wait for.",
                  {{"rank"}, {"host", false}, {"run"}, {"in MPI"}, {"share"}, {"waiting"}, {"most in", false}}};
  std::vector<const Run::Rank*> ranks;
  ranks.reserve(run.ranks.size());
  for (const Run::Rank& rank : run.ranks) ranks.push_back(&rank);
  if (ranks.size() > kFewRanks) {
    std::stable_sort(ranks.begin(), ranks.end(), [](auto* a, auto* b) { return a->mpi_seconds < b->mpi_seconds; });
    ranks.erase(ranks.begin() + kFewRanks / 2, ranks.end() - kFewRanks / 2);
    section.note += " The table has the four with least, then the four with most.";
  }
  for (const Run::Rank* rank : ranks) {
    section.rows.push_back({{concat(rank->rank), rank->host, duration(rank->seconds), duration(rank->mpi_seconds),
                             percent(rank->mpi_seconds, rank->seconds),
                             run.disabled ? "-" : duration(rank->waiting_seconds), rank->longest_call}});
  }
  section.charts.push_back({"", [&run] { return draw_ranks(run, Times(run).longest); }});
  return section;
}

Section late_senders_of(const Run& run) {
  Section section{"Late senders",
                  "The time that other ranks waited for each one's messages, summed over those ranks.",
                  {{"sender"}, {"time"}, {"of waiting"}, {"messages"}, {"ranks held up"}},
                  {"time"}};
  section.most_rows = 5;
  const double all = sum_of(run.ranks, &Run::Rank::waiting_seconds);
  for (const Run::LateSender& late : run.late_senders) {
    section.rows.push_back({{concat(late.rank), duration(late.seconds), percent(late.seconds, all),
                             whole_number(late.messages), whole_number(late.waiting_ranks)},
                            {late.seconds}});
  }
  return section;
}

Section routes_of(const Run& run) {
  Section section{"Bytes by route and device",
                  "",
                  {{"transport", false}, {"device", false}, {"protocol", false}, {"messages"}, {"bytes"}, {"share"}},
                  {"bytes"}};
  const double all = sum_of(run.routes, &Run::Route::bytes);
  for (const Run::Route& route : run.routes) {
    const auto bytes = static_cast<double>(route.bytes);
    section.rows.push_back({{route.transport, route.device, route.protocol, whole_number(route.messages), volume(bytes),
                             percent(bytes, all)},
                            {bytes}});
  }
  return section;
}

Section sizes_of(const Run& run) {
  Section section{"Message sizes",
                  "Those of the program, and those that its collectives are made of.",
                  {{"from"}, {"under"}, {"messages"}, {"share"}, {"bytes"}, {"share"}},
                  {"messages", "bytes"}};
  section.most_rows = 32;
  const double all_messages = sum_of(run.sizes, &Run::Size::messages);
  const double all_bytes = sum_of(run.sizes, &Run::Size::bytes);
  for (const Run::Size& size : run.sizes) {
    const auto from = static_cast<double>(size.from);
    const auto messages = static_cast<double>(size.messages);
    const auto bytes = static_cast<double>(size.bytes);
    section.rows.push_back({{volume(from), volume(std::max(2 * from, 1.0)), whole_number(size.messages),
                             percent(messages, all_messages), volume(bytes), percent(bytes, all_bytes)},
                            {share(messages, all_messages), share(bytes, all_bytes)}});
  }
  return section;
}

Section pairs_of(const Run& run) {
  Section section{"Who talks to whom", "The busiest pairs come first.", {{"from"}, {"to"}, {"over", false}, {"bytes"}}};
  section.most_rows = 6;
  for (const Run::Pair& pair : run.pairs) {
    section.rows.push_back(
        {{concat(pair.from), concat(pair.to), pair.transports, volume(static_cast<double>(pair.bytes))}});
  }
  if (!run.cells.empty()) section.charts.push_back({"", [&run] { return draw_matrix(run); }});
  return section;
}

Section collectives_of(const Run& run) {
  Section section{"Collectives", "", {{"collective", false}, {"algorithm", false}, {"calls"}}};
  for (const auto& [name, algorithm, calls] : run.collectives) {
    section.rows.push_back({{name, algorithm, whole_number(calls)}});
  }
  return section;
}

Section host_calls_of(const Run& run) {
  Section section{"Left to the host", "", {{"call", false}, {"calls"}, {"time"}, {"of MPI"}, {"cause", false}}};
  const double all = sum_of(run.calls, &Run::Call::seconds);
  for (const Run::Call& call : run.host_calls) {
    section.rows.push_back({{call.function, whole_number(call.calls), duration(run.per_rank(call.seconds)),
                             percent(call.seconds, all), call.cause}});
  }
  return section;
}

Section fallbacks_of(const Run& run) {
  Section section{"Fallbacks and warnings", "", {{"first rank"}, {"times"}, {"what and why", false}}};
  for (const auto& [text, first_rank, times] : run.fallbacks) {
    section.rows.push_back({{concat(first_rank), whole_number(times), text}});
  }
  return section;
}

Section failovers_of(const Run& run) {
  Section section{
      "Failovers",
      run.failed_links > run.failovers.size() ? concat("The first of ", counted(run.failed_links, "link"), ".") : "",
      {{"rank"},
       {"peer"},
       {"transport", false},
       {"device", false},
       {"times"},
       {"at the end", false},
       {"cause", false}}};
  for (const Run::Failover& link : run.failovers) {
    section.rows.push_back({{concat(link.rank), concat(link.peer), link.transport, link.device,
                             whole_number(link.times), link.is_back ? "back" : "down", link.cause}});
  }
  return section;
}

}  // namespace

Page page_of(const Run& run) {
  Page page;
  page.title = run.program.empty() ? "Fairlead report" : "Fairlead report: " + run.program;
  page.subjects = {subject_line(run)};
  judge(run, page);
  page.sections = {calls_of(run), ranks_of(run), late_senders_of(run), routes_of(run),
                   sizes_of(run), pairs_of(run), collectives_of(run)};
  if (!run.disabled) page.sections.push_back(host_calls_of(run));
  page.sections.push_back(fallbacks_of(run));
  page.sections.push_back(failovers_of(run));
  std::erase_if(page.sections, [](const Section& section) { return section.rows.empty(); });
  return page;
}

}  // namespace fairlead::report
