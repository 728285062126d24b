#include "explain/routes.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/error.h"

namespace fairlead::explain {
namespace {

using topology::DeviceId;
using topology::Graph;
using topology::Hop;

std::string name_all(const Graph& graph, std::span<const Hop> hops, DeviceId Hop::*end) {
  std::set<DeviceId> devices;
  for (const Hop& hop : hops) devices.insert(hop.*end);
  const std::string first = graph.label(*devices.begin());
  return devices.size() == 1 ? first : concat(first, " and ", devices.size() - 1, " more");
}

std::vector<Stage> stages_of(const Graph& graph, const topology::Path& path) {
  std::vector<Stage> stages;
  for (std::uint32_t stage = 0; stage < path.stages(); ++stage) {
    topology::Path part = path;
    std::erase_if(part.hops, [stage](const Hop& hop) { return hop.stage != stage; });
    const std::vector<Hop>& found = part.hops;
    const topology::LinkType& type = graph.link(found.front().link).type;
    stages.push_back({name_all(graph, part.hops, &Hop::from), name_all(graph, part.hops, &Hop::to),
                      found.size() == 1 ? type.label() : concat(found.size(), " of ", type.label()),
                      bytes_per_second(graph, part), type.estimate});
  }
  return stages;
}

Option option_for(const Graph& graph, const RoutePlan& plan, std::size_t index, std::size_t bytes) {
  const Candidate& candidate = plan.candidates[index];
  const Way& way = plan.ways[index];
  Option option{.name = way.name,
                .time = candidate.cost.at(bytes),
                .device = candidate.device,
                .protocol = std::string(name_of(candidate.route.protocol)),
                .hops = stages_of(graph, way.path)};
  for (const std::size_t member : way.members) {
    const Candidate& alone = plan.candidates[member];
    option.rails.push_back({plan.ways[member].name, alone.device, alone.cost.at(bytes)});
  }
  option.rails_bytes_per_second = plan.stripe_bytes_per_second(graph, way);
  return option;
}

bool waits_too_soon(const RoutePlan& plan, std::size_t index, std::size_t bytes) {
  return bytes <= plan.situation.buffered_bytes && waits_for_receiver(plan.candidates[index].route.protocol);
}

/// For each value of `key`, its best candidate for that size.
template <typename Key>
auto best_by(const RoutePlan& plan, std::size_t bytes, Key key) {
  const auto rank = [&](std::size_t i) {
    return std::pair(waits_too_soon(plan, i, bytes), plan.candidates[i].cost.at(bytes));
  };
  std::map<decltype(key(0)), std::size_t> best;
  for (std::size_t i = 0; i < plan.candidates.size(); ++i) {
    if (bytes > plan.candidates[i].max_bytes) continue;
    std::size_t& leader = best.try_emplace(key(i), i).first->second;
    if (rank(i) < rank(leader)) leader = i;
  }
  return best;
}

void add_rivals(Answer& answer, const Graph& graph, const RoutePlan& plan, std::size_t chosen, std::size_t bytes) {
  answer.options = {option_for(graph, plan, chosen, bytes)};
  for (const auto& [name, index] : best_by(plan, bytes, [&](std::size_t i) { return plan.ways[i].name; })) {
    if (name == plan.ways[chosen].name) continue;
    Option& rival = answer.options.emplace_back(option_for(graph, plan, index, bytes));
    if (rival.time >= answer.options.front().time) continue;
    rival.note = waits_too_soon(plan, index, bytes) ? "quicker, but so small a send must not wait for its receive"
                                                    : "quicker, but the selector passed it over";
  }
  std::ranges::stable_sort(answer.options.begin() + 1, answer.options.end(), {}, &Option::time);
}

void add_rows(Answer& answer, const Graph& graph, const RoutePlan& plan) {
  std::size_t first = 0;
  for (const Range& range : plan.ranges) {
    const std::size_t chosen = plan.chosen_for(range.up_to);
    Row row{first, range.up_to, option_for(graph, plan, chosen, first), std::nullopt};
    if (range.up_to != SIZE_MAX) row.last_time = plan.candidates[chosen].cost.at(range.up_to);
    first = range.up_to + 1;
    // Ranges that differ only in the size of their fragments read as one.
    const auto route = [](const Row& one) { return std::tie(one.chosen.name, one.chosen.device, one.chosen.protocol); };
    if (answer.rows.empty() || route(answer.rows.back()) != route(row)) answer.rows.push_back(row);
    answer.rows.back().last = row.last;
    answer.rows.back().last_time = row.last_time;
  }
  std::set<std::string> listed;
  for (const Row& row : answer.rows) {
    listed.insert(row.chosen.name);
    for (const Rail& rail : row.chosen.rails) listed.insert(rail.transport);
  }
  for (const Way& way : plan.ways) {
    if (listed.insert(way.name).second)
      answer.options.push_back({.name = way.name, .rejected = "another route wins at every size"});
  }
}

void note_unserved_links(Answer& answer, topology::PathFinder& finder, const RouteTerms& terms,
                         const MessageQuestion& question) {
  for (const std::string& kind : finder.kinds()) {
    if (kind == topology::link_kind::kSocket || kind == topology::link_kind::kC2c) continue;
    const auto serves = [&](const Declaration& one) { return std::ranges::count(one.links, kind) != 0; };
    if (std::ranges::any_of(terms.declarations, serves) || finder.passages(question.from, question.to, kind, 1).empty())
      continue;
    answer.notes.push_back(concat("Links of the kind ", kind, " join the ends, but no transport declares it."));
  }
}

}  // namespace

void require_route(const Graph& graph, DeviceId from, DeviceId to, const RoutePlan& plan) {
  if (!plan.candidates.empty()) return;
  std::string reasons;
  for (const Rejection& rejection : plan.rejections)
    reasons += concat("\n  ", rejection.transport, ": ", rejection.reason);
  throw Error("no transport reaches ", graph.label(to), " from ", graph.label(from), reasons);
}

Answer explain_message(const Graph& graph, const RouteTerms& terms, const MessageQuestion& question) {
  RoutePlanner planner(graph, terms);
  const RoutePlan plan = planner.plan(question.from, question.to, question.contiguous);
  require_route(graph, question.from, question.to, plan);
  Answer answer;
  answer.from = graph.label(question.from);
  answer.to = graph.label(question.to);
  answer.bytes = question.bytes;
  answer.measured = !terms.measured[plan.situation.on_node].empty();
  answer.ends = {question.from, question.to};
  note_unserved_links(answer, planner.finder(), terms, question);
  const std::size_t chosen = plan.chosen_for(question.bytes.value_or(SIZE_MAX));
  const std::vector<std::size_t>& members = plan.ways[chosen].members;
  for (const std::size_t way : members.empty() ? std::vector{chosen} : members) {
    for (const Hop& hop : plan.ways[way].path.hops) answer.links.push_back(hop.link);
  }
  if (question.bytes) {
    add_rivals(answer, graph, plan, chosen, *question.bytes);
  } else {
    add_rows(answer, graph, plan);
  }
  for (const Rejection& rejection : plan.rejections) {
    answer.options.push_back({.name = rejection.transport, .rejected = rejection.reason});
  }
  return answer;
}

}  // namespace fairlead::explain
