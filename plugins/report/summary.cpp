#include <algorithm>
#include <map>

#include "bounds.h"
#include "document.h"
#include "json.h"

namespace fairlead::report {
namespace {

constexpr const char* kMemoryNames[] = {"host", "gpu", "cxl"};

/// No limit is null, as most readers of JSON cannot hold SIZE_MAX.
Json limit(std::size_t bytes) { return bytes == SIZE_MAX ? Json() : Json(bytes); }

Json describe(const Candidate& candidate) {
  return {{"transport", candidate.transport},
          {"device", candidate.device},
          {"protocol", name_of(candidate.route.protocol)},
          {"fragment_bytes", candidate.route.fragment_bytes}};
}

Json describe(const CostCurve& curve) {
  Json pieces = Json::array();
  for (const CostCurve::Piece& piece : curve.pieces()) {
    pieces.push_back({{"up_to", limit(piece.up_to)},
                      {"fixed_seconds", piece.cost.fixed.count()},
                      {"seconds_per_byte", piece.cost.per_byte.count()}});
  }
  return pieces;
}

Json describe(const Decision& decision) {
  Json json = {{"on_node", decision.situation.on_node},
               {"memory", kMemoryNames[decision.situation.memory]},
               {"contiguous", decision.situation.contiguous},
               {"buffered_bytes", decision.situation.buffered_bytes},
               {"measured", decision.measured},
               {"costs_from", !decision.measured         ? "transports"
                              : decision.profile.empty() ? "start-up"
                                                         : "profile"},
               {"profile", decision.profile},
               {"learned", decision.learned},
               {"candidates", Json::array()},
               {"ranges", Json::array()}};
  for (const Candidate& candidate : decision.candidates) {
    Json& entry = json["candidates"].emplace_back(describe(candidate));
    entry["max_bytes"] = limit(candidate.max_bytes);
    entry["cost"] = describe(candidate.cost);
  }
  for (const Range& range : decision.ranges) {
    Json& entry = json["ranges"].emplace_back(Json::object());
    for (const Candidate& candidate : decision.candidates) {
      if (candidate.route == range.route) entry = describe(candidate);
    }
    entry["up_to"] = limit(range.up_to);
  }
  return json;
}

template <typename Row, typename Key>
std::vector<Row> largest(std::vector<Row> rows, std::size_t most, Key Row::*key) {
  std::ranges::stable_sort(rows, std::greater(), key);
  rows.resize(std::min(rows.size(), most));
  return rows;
}

void add_traffic(const RankRecord& record, Json& summary) {
  for (const Traffic& traffic : record.traffic) {
    if (traffic.messages == 0 && traffic.bytes == 0) continue;
    const Json route = {
        {"transport", traffic.transport}, {"device", traffic.device}, {"protocol", name_of(traffic.protocol)}};
    summary["traffic"].push_back({{"route", route}, {"messages", traffic.messages}, {"bytes", traffic.bytes}});
  }
  for (std::size_t bits = 0; bits < record.sizes.size(); ++bits) {
    const auto [messages, bytes] = record.sizes[bits];
    const std::uint64_t from = bits == 0 ? 0 : std::uint64_t{1} << (bits - 1);
    if (messages != 0) summary["sizes"].push_back({{"from", from}, {"messages", messages}, {"bytes", bytes}});
  }
  for (const auto& [peer, transport, device, bytes] :
       largest(record.peers, most_peers_of_rank(record.ranks), &PeerTraffic::bytes)) {
    summary["peers"].push_back({{"peer", peer}, {"transport", transport}, {"device", device}, {"bytes", bytes}});
  }
  std::map<int, std::uint64_t> cells;
  for (const PeerTraffic& sent : record.peers) cells[sent.peer / ranks_per_cell(record.ranks)] += sent.bytes;
  summary["cells"] = cells;
  for (const auto& [collective, algorithm, calls] : record.collectives) {
    summary["collectives"].push_back({{"collective", collective}, {"algorithm", algorithm}, {"calls", calls}});
  }
}

Json describe(const CallTime& call) {
  return {{"function", call.function}, {"calls", call.calls}, {"seconds", call.time.count()}};
}

void add_times(const RankRecord& record, Json& summary) {
  for (const CallTime& call : largest(record.calls, record.calls.size(), &CallTime::time)) {
    if (call.calls != 0) summary["calls"].push_back(describe(call));
  }
  for (const auto& [total, cause] : record.host_calls) {
    summary["host_calls"].emplace_back(describe(total))["cause"] = cause;
  }
  if (record.unfinished_call.calls != 0) summary["unfinished_call"] = describe(record.unfinished_call);
  Seconds waited{};
  for (const Lateness& late : record.late_senders) waited += late.time;
  summary["waiting_seconds"] = waited.count();
  for (const auto& [peer, messages, time] : largest(record.late_senders, kMostRows, &Lateness::time)) {
    summary["late_senders"].push_back({{"rank", peer}, {"messages", messages}, {"seconds", time.count()}});
  }
}

void add_troubles(const RankRecord& record, Json& summary) {
  summary["fallbacks"] = record.fallbacks;
  for (const Failover& failover : largest(record.failovers, kMostRows, &Failover::times)) {
    summary["failovers"].push_back({{"peer", failover.peer},
                                    {"transport", failover.transport},
                                    {"device", failover.device},
                                    {"cause", failover.cause},
                                    {"times", failover.times},
                                    {"back", failover.is_back}});
  }
  summary["failed_links"] = record.failovers.size();
}

}  // namespace

std::string summarize(const RankRecord& record) {
  Json summary = {
      {"host", record.host}, {"seconds", record.elapsed.count()}, {"start_up_seconds", record.start_up.count()}};
  for (const char* list :
       {"traffic", "sizes", "peers", "collectives", "calls", "host_calls", "late_senders", "failovers", "decisions"}) {
    summary[list] = Json::array();
  }
  add_traffic(record, summary);
  add_times(record, summary);
  add_troubles(record, summary);
  if (tells_decisions(record.rank, record.ranks)) {
    for (const Decision& decision : record.decisions) summary["decisions"].push_back(describe(decision));
  }
  return text_of(summary);
}

}  // namespace fairlead::report
