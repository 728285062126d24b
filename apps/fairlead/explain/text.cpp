#include <algorithm>
#include <set>

#include "base/text.h"
#include "base/words.h"
#include "explain/answer.h"
#include "explain/figures.h"

namespace fairlead::explain {
namespace {

using Table = std::vector<std::vector<std::string>>;

/// A row's last cell may be long, and widens no column.
std::string aligned(const Table& table) {
  std::vector<std::size_t> widths;
  for (const auto& row : table) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t i = 0; i + 1 < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  std::string text;
  for (const auto& row : table) {
    std::string line;
    for (std::size_t i = 0; i < row.size(); ++i) {
      line += concat(row[i], std::string(i + 1 < row.size() ? widths[i] - row[i].size() + 2 : 0, ' '));
    }
    text += concat("  ", trim(line), "\n");
  }
  return text;
}

std::string time_of(const std::optional<Seconds>& time) { return time ? time_text(*time) : "-"; }

std::string manner(const Option& option) {
  std::set<std::string> others;
  for (const Rail& rail : option.rails) {
    if (rail.transport != option.name) others.insert(rail.transport);
  }
  if (!others.empty()) return concat("stripe, with ", join({others.begin(), others.end()}, " and "));
  if (!option.rails.empty()) return concat("stripe, by ", option.rails.size(), " rails");
  if (!option.protocol.empty()) return concat(option.protocol, ", by ", option.device);
  if (option.rounds == 0) return "no messages";
  return concat(option.rounds, option.rounds == 1 ? " round" : " rounds", " over ", join(option.transports, ", "));
}

std::string hops_text(const Option& option) {
  Table table;
  for (const Stage& hop : option.hops) {
    table.push_back(
        {hop.from, "-> " + hop.to, hop.link, speed_text(hop.bytes_per_second) + (hop.estimate ? " (estimate)" : "")});
  }
  return aligned(table);
}

std::string choice_text(const Answer& answer) {
  const Option& chosen = answer.options.front();
  std::string text = concat("Chosen: ", chosen.name, " (", manner(chosen), "), predicted ", time_of(chosen.time), "\n");
  text += hops_text(chosen);
  if (!chosen.note.empty()) text += concat("  ", chosen.note, "\n");
  if (answer.bus_bytes_per_second) text += concat("  bus bandwidth: ", speed_text(*answer.bus_bytes_per_second), "\n");
  if (!chosen.busiest_link.empty()) text += concat("  busiest link: ", chosen.busiest_link, "\n");
  if (chosen.rails.empty()) return text;
  Table rails;
  for (const Rail& rail : chosen.rails)
    rails.push_back({rail.transport, "by " + rail.device, time_text(rail.time) + " alone"});
  return concat(text, "\nThat is the first of the stripe's rails, whose links together carry ",
                speed_text(chosen.rails_bytes_per_second), ":\n", aligned(rails));
}

std::string rows_text(const Answer& answer) {
  Table table = {{"from", "to", "predicted", answer.collective.empty() ? "route" : "algorithm"}};
  for (const Row& row : answer.rows) {
    const std::string end = row.first == row.last ? "" : row.last_time ? " to " + time_of(row.last_time) : " and up";
    table.push_back({size_text(row.first), row.last == SIZE_MAX ? "any" : size_text(row.last),
                     time_of(row.chosen.time) + end, concat(row.chosen.name, " (", manner(row.chosen), ")")});
  }
  const std::string hops = hops_text(answer.rows.back().chosen);
  return aligned(table) + (hops.empty() ? "" : "\nThe largest messages go:\n" + hops);
}

std::string rivals_text(const Answer& answer) {
  Table table;
  for (const Option& rival : std::span(answer.options).subspan(answer.bytes ? 1 : 0)) {
    if (rival.time) {
      table.push_back({rival.name, time_of(rival.time), manner(rival) + (rival.note.empty() ? "" : "; " + rival.note)});
    } else {
      table.push_back({rival.name, "out: " + rival.rejected});
    }
  }
  return table.empty() ? "" : "\nRivals:\n" + aligned(table);
}

}  // namespace

std::string heading(const Answer& answer) {
  const std::string size = answer.bytes ? size_text(*answer.bytes) : "any size";
  if (answer.collective.empty()) return concat(size, " from ", answer.from, " to ", answer.to);
  const std::string buffer = answer.bytes == 0U ? "" : concat(" of ", size, " in ", answer.memory, " memory");
  return concat(answer.collective, buffer, ", ", answer.ranks, answer.ranks == 1 ? " rank on " : " ranks on ",
                answer.nodes, answer.nodes == 1 ? " node" : " nodes",
                answer.sums.empty() ? "" : ", " + answer.sums + " sums");
}

std::string as_text(const topology::Graph& graph, const Answer& answer) {
  std::string text = concat(graph.name, ": ", heading(answer), "\n\n");
  text += answer.bytes ? choice_text(answer) : rows_text(answer);
  text += rivals_text(answer);
  text += answer.measured ? "\nTimes are predictions from this machine's profile, where it has measured the route.\n"
                          : "\nTimes are predictions from link figures. A job's measurements may change its choice.\n";
  for (const std::string& note : answer.notes) text += note + "\n";
  for (const std::string& note : graph.notes) text += concat("Note: ", note, "\n");
  return text;
}

}  // namespace fairlead::explain
