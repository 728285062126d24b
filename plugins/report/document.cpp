#include "document.h"

#include <algorithm>
#include <map>

#include "base/settings.h"
#include "base/text.h"
#include "base/words.h"
#include "bounds.h"
#include "json.h"

namespace fairlead::report {
namespace {

constexpr int kFormat = 1;
constexpr const char* kSumsNames[] = {"fixed", "host", "exact"};

Json no_traffic() { return {{"messages", 0}, {"bytes", 0}}; }

void add_count(Json& total, std::uint64_t more) { total = (total.is_null() ? 0 : total.get<std::uint64_t>()) + more; }
void add_seconds(Json& total, double more) { total = (total.is_null() ? 0 : total.get<double>()) + more; }

void add_volume(Json& total, const Json& more) {
  for (const char* key : {"messages", "bytes"}) add_count(total[key], more.at(key));
}

void add_time(Json& total, const Json& more, const char* count = "calls") {
  add_count(total[count], more.at(count));
  add_seconds(total["seconds"], more.at("seconds"));
}

template <typename Key>
Json values_of(std::map<Key, Json>& rows) {
  Json values = Json::array();
  for (auto& [key, row] : rows) values.push_back(std::move(row));
  return values;
}

/// Sums the ranks' summaries, one at a time.
class Totals {
 public:
  explicit Totals(int ranks) : ranks_per_cell_(ranks_per_cell(ranks)) {}

  void add(std::size_t rank, const Json& summary) {
    Json figures = {{"rank", rank},
                    {"mpi_seconds", 0.0},
                    {"transports", Json::object()},
                    {"calls", Json::object()},
                    {"self", no_traffic()}};
    for (const char* key : {"host", "seconds", "waiting_seconds", "peers"}) figures[key] = summary.at(key);
    start_up_seconds_ = std::max(start_up_seconds_, summary.at("start_up_seconds").get<double>());
    add_traffic(rank, summary, figures);
    add_times(rank, summary, figures);
    add_troubles(rank, summary);
    for (const Json& decision : summary.at("decisions")) add_decision(decision, rank);
    ranks_.push_back(std::move(figures));
  }

  Json take() {
    Json cells = Json::array();
    for (const auto& [pair, bytes] : cells_) cells.push_back({pair.first, pair.second, bytes});
    Json late = values_of(late_senders_);
    std::stable_sort(late.begin(), late.end(),
                     [](const Json& a, const Json& b) { return a["seconds"] > b["seconds"]; });
    if (late.size() > kMostRows) late.erase(late.begin() + kMostRows, late.end());
    return {{"transports", std::move(transports_)},
            {"self", std::move(self_)},
            {"routes", values_of(routes_)},
            {"sizes", values_of(sizes_)},
            {"matrix", {{"ranks_per_cell", ranks_per_cell_}, {"cells", std::move(cells)}}},
            {"collectives", std::move(collectives_)},
            {"calls", std::move(calls_)},
            {"host_calls", values_of(host_calls_)},
            {"late_senders", std::move(late)},
            {"start_up_seconds", start_up_seconds_},
            {"ranks", std::move(ranks_)},
            {"decisions", std::move(decisions_)},
            {"fallbacks", values_of(fallbacks_)},
            {"failovers", std::move(failovers_)},
            {"failed_links", failed_links_}};
  }

 private:
  void add_traffic(std::size_t rank, const Json& summary, Json& figures) {
    for (const Json& traffic : summary.at("traffic")) add_route(traffic, figures);
    for (const Json& size : summary.at("sizes")) {
      add_volume(sizes_.try_emplace(size.at("from"), Json{{"from", size.at("from")}}).first->second, size);
    }
    for (const Json& cell : summary.at("cells")) {
      cells_[{rank / ranks_per_cell_, cell.at(0)}] += cell.at(1).get<std::uint64_t>();
    }
    for (const Json& calls : summary.at("collectives")) {
      Json& algorithms = collectives_[calls.at("collective").get<std::string>()];
      add_count(algorithms[calls.at("algorithm").get<std::string>()], calls.at("calls"));
    }
  }

  void add_route(const Json& traffic, Json& figures) {
    const std::string transport = traffic.at("route").at("transport");
    if (transport == "self") {
      add_volume(self_, traffic);
      add_volume(figures["self"], traffic);
      return;
    }
    add_volume(routes_.try_emplace(text_of(traffic.at("route")), traffic.at("route")).first->second, traffic);
    for (const std::string& leg : split(transport, "+")) {
      add_volume(transports_[leg], traffic);
      add_volume(figures["transports"][leg], traffic);
    }
  }

  void add_times(std::size_t rank, const Json& summary, Json& figures) {
    for (const Json& call : summary.at("calls")) {
      const std::string function = call.at("function");
      const Json& seconds = call.at("seconds");
      Json& total = calls_[function];
      add_time(total, call);
      if (total["max_rank_seconds"] < seconds) total.update({{"max_rank_seconds", seconds}, {"max_rank", rank}});
      add_seconds(figures["mpi_seconds"], seconds);
      if (figures["calls"].size() < kMostCallsOfRank) figures["calls"][function] = seconds;
    }
    for (const Json& call : summary.at("host_calls")) {
      const Json name = {{"function", call.at("function")}, {"cause", call.at("cause")}};
      add_time(host_calls_.try_emplace(text_of(name), name).first->second, call);
    }
    for (const Json& late : summary.at("late_senders")) {
      Json& total = late_senders_.try_emplace(late.at("rank"), Json{{"rank", late.at("rank")}}).first->second;
      add_time(total, late, "messages");
      add_count(total["waiting_ranks"], 1);
    }
  }

  void add_troubles(std::size_t rank, const Json& summary) {
    for (const Json& text : summary.at("fallbacks")) {
      if (fallbacks_.size() == kMostRows && !fallbacks_.contains(text)) continue;
      add_count(fallbacks_.try_emplace(text, Json{{"text", text}, {"first_rank", rank}}).first->second["times"], 1);
    }
    for (const Json& failover : summary.at("failovers")) {
      if (failovers_.size() < kMostRows) failovers_.emplace_back(failover)["rank"] = rank;
    }
    failed_links_ += summary.at("failed_links").get<std::uint64_t>();
  }

  void add_decision(const Json& decision, std::size_t rank) {
    const std::string text = text_of(decision);
    if (decisions_.size() == kMostRows && !decision_places_.contains(text)) return;
    const auto [place, is_new] = decision_places_.try_emplace(text, decisions_.size());
    if (is_new) decisions_.push_back(decision);
    Json& ranks = decisions_[place->second]["ranks"];
    if (ranks.empty() || ranks.back() != rank) ranks.push_back(rank);
  }

  std::size_t ranks_per_cell_;
  double start_up_seconds_ = 0;
  std::uint64_t failed_links_ = 0;
  Json transports_ = Json::object();
  Json self_ = no_traffic();
  Json calls_ = Json::object();
  Json collectives_ = Json::object();
  Json ranks_ = Json::array();
  Json decisions_ = Json::array();
  Json failovers_ = Json::array();
  std::map<std::string, Json> routes_;
  std::map<std::string, Json> host_calls_;
  std::map<std::string, Json> fallbacks_;
  std::map<std::uint64_t, Json> sizes_;
  std::map<std::uint64_t, Json> late_senders_;
  std::map<std::pair<std::size_t, std::size_t>, std::uint64_t> cells_;
  std::map<std::string, std::size_t> decision_places_;
};

Json describe_job(const Settings& settings, const JobRecord& job) {
  return {{"id", job.id},
          {"program", job.program},
          {"version", FAIRLEAD_VERSION},
          {"host_mpi", job.host_mpi},
          {"ranks", job.ranks},
          {"nodes", job.nodes},
          {"ranks_per_core", job.ranks_per_core},
          {"disabled", settings.disable || job.left_to_host},
          {"sums", kSumsNames[static_cast<std::size_t>(settings.sums)]},
          {"selector", settings.selector}};
}

}  // namespace

std::string compose(const Settings& settings, const JobRecord& job, const std::vector<std::string>& summaries) {
  Totals totals(job.ranks);
  Json missing = Json::array();
  Json partial;
  for (std::size_t rank = 0; rank < summaries.size(); ++rank) {
    const Json summary = Json::parse(summaries[rank], nullptr, /*allow_exceptions=*/false);
    if (!summary.is_object()) {
      missing.push_back(rank);
      continue;
    }
    totals.add(rank, summary);
    if (job.ended_by.empty()) continue;
    partial = {
        {"ended_by", job.ended_by}, {"rank", rank}, {"unfinished_call", summary.value("unfinished_call", Json())}};
  }
  Json report = totals.take();
  report["missing_ranks"] = std::move(missing);
  report["partial"] = std::move(partial);
  report["job"] = describe_job(settings, job);
  // The format comes first, so that the start of a file tells what it is. Nobody reads a large one by eye.
  const std::string rest = text_of(report, job.ranks <= 64 ? 1 : -1);
  return concat("{\"format\": ", kFormat, ",", rest.substr(1), "\n");
}

}  // namespace fairlead::report
