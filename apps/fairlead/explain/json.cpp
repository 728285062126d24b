#include <nlohmann/json.hpp>

#include "explain/answer.h"

namespace fairlead::explain {
namespace {

using Json = nlohmann::ordered_json;

void set_if_any(Json& object, const char* key, const std::string& text) {
  if (!text.empty()) object[key] = text;
}

Json json_of(const Answer& answer, const Option& option) {
  const bool is_route = answer.collective.empty();
  Json json;
  json[is_route ? "transport" : "algorithm"] = option.name;
  set_if_any(json, "rejected", option.rejected);
  if (!option.time) return json;
  json["seconds"] = option.time->count();
  set_if_any(json, "note", option.note);
  if (!is_route) {
    json["rounds"] = option.rounds;
    json["transports"] = option.transports;
    set_if_any(json, "busiest_link", option.busiest_link);
    return json;
  }
  json["device"] = option.device;
  json["protocol"] = option.protocol;
  Json& hops = json["hops"] = Json::array();
  for (const Stage& hop : option.hops) {
    hops.push_back({{"from", hop.from},
                    {"to", hop.to},
                    {"link", hop.link},
                    {"bytes_per_second", hop.bytes_per_second},
                    {"estimate", hop.estimate}});
  }
  for (const Rail& rail : option.rails) {
    json["rails"].push_back({{"transport", rail.transport}, {"device", rail.device}, {"seconds", rail.time.count()}});
  }
  if (!option.rails.empty()) json["rails_bytes_per_second"] = option.rails_bytes_per_second;
  return json;
}

Json question_of(const topology::Graph& graph, const Answer& answer) {
  Json json = {{"format", 1}, {"topology", graph.name}};
  set_if_any(json, "from", answer.from);
  set_if_any(json, "to", answer.to);
  set_if_any(json, "collective", answer.collective);
  set_if_any(json, "memory", answer.memory);
  set_if_any(json, "sums", answer.sums);
  if (answer.ranks != 0) {
    json["ranks"] = answer.ranks;
    json["nodes"] = answer.nodes;
  }
  if (answer.bytes) json["bytes"] = *answer.bytes;
  return json;
}

Json choice_of(const Answer& answer) {
  Json json = json_of(answer, answer.options.front());
  if (answer.bus_bytes_per_second) json["bus_bytes_per_second"] = *answer.bus_bytes_per_second;
  return json;
}

}  // namespace

std::string as_json(const topology::Graph& graph, const Answer& answer) {
  Json json = question_of(graph, answer);
  if (answer.bytes) json["chosen"] = choice_of(answer);
  for (const Row& row : answer.rows) {
    Json range = {{"from_bytes", row.first}, {"to_bytes", row.last == SIZE_MAX ? Json() : Json(row.last)}};
    range.update(json_of(answer, row.chosen));
    json["ranges"].push_back(std::move(range));
  }
  json["candidates"] = Json::array();
  for (const Option& option : answer.options) json["candidates"].push_back(json_of(answer, option));
  json["measured"] = answer.measured;
  json["notes"] = answer.notes;
  for (const std::string& note : graph.notes) json["notes"].push_back(note);
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace fairlead::explain
