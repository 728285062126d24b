#include "report/json.h"

#include <nlohmann/json.hpp>

#include "report/figures.h"

namespace fairlead::report {
namespace {

using Json = nlohmann::json;

Json figures_of(const Run& run) {
  const Times times(run);
  Json json = {{"file", run.file},
               {"program", run.program},
               {"ranks", run.job_ranks},
               {"nodes", run.nodes},
               {"disabled", run.disabled},
               {"ended_by", run.partial ? Json(run.partial->ended_by) : Json()},
               {"missing_ranks", run.missing_ranks()},
               {"seconds", times.longest},
               {"start_up_seconds", run.start_up_seconds},
               {"mpi_seconds", times.in_mpi},
               {"mpi_share", share(times.in_mpi, times.total)},
               {"waiting_seconds", times.waiting},
               {"host_seconds", times.in_host},
               {"fallbacks", run.fallbacks.size()},
               {"failed_links", run.failed_links},
               {"transports", Json::object()}};
  for (const Run::Route& total : run.transports) {
    json["transports"][total.transport] = {{"messages", total.messages}, {"bytes", total.bytes}};
  }
  return json;
}

std::string finish(Json json, const Page& page) {
  json.update({{"format", 1}, {"verdict", page.verdict}, {"findings", page.findings}});
  return json.dump(1) + "\n";
}

}  // namespace

std::string json_of(const Run& run, const Page& page) {
  Json json = figures_of(run);
  json["calls"] = json["host_calls"] = json["late_senders"] = Json::array();
  const auto describe = [&](const Run::Call& call) {
    return Json{{"function", call.function}, {"calls", call.calls}, {"seconds", run.per_rank(call.seconds)}};
  };
  for (const Run::Call& call : run.calls) json["calls"].push_back(describe(call));
  for (const Run::Call& call : run.host_calls) json["host_calls"].emplace_back(describe(call))["cause"] = call.cause;
  for (const Run::LateSender& late : run.late_senders) {
    json["late_senders"].push_back({{"rank", late.rank}, {"seconds", late.seconds}});
  }
  return finish(std::move(json), page);
}

std::string json_of(const Comparison& comparison, const Page& page) {
  Json json = {{"before", figures_of(comparison.before)},
               {"after", figures_of(comparison.after)},
               {"comparable", comparison.speed_up.has_value()},
               {"speed_up", comparison.speed_up ? Json(*comparison.speed_up) : Json()},
               {"calls", Json::array()}};
  for (const Comparison::Change& change : comparison.changes) {
    json["calls"].push_back({{"function", change.function},
                             {"calls_before", change.calls_before},
                             {"calls_after", change.calls_after},
                             {"seconds_before", change.seconds_before},
                             {"seconds_after", change.seconds_after}});
  }
  return finish(std::move(json), page);
}

}  // namespace fairlead::report
