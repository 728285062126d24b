#include <CLI/CLI.hpp>
#include <iomanip>
#include <iostream>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/setting_table.h"
#include "base/settings_file.h"
#include "base/words.h"
#include "commands.h"
#include "far_memory.h"
#include "libraries.h"
#include "survey.h"

namespace fairlead::command {
namespace {

using Json = nlohmann::json;
using Row = std::vector<std::string>;

void print_table(std::string_view title, const std::vector<Row>& rows) {
  constexpr std::size_t kWidestColumn = 32;
  std::vector<std::size_t> widths(rows.front().size());
  for (const Row& row : rows) {
    for (std::size_t at = 0; at < row.size(); ++at) {
      if (row[at].size() <= kWidestColumn) widths[at] = std::max(widths[at], row[at].size());
    }
  }
  std::cout << '\n' << title << '\n' << std::left;
  for (const Row& row : rows) {
    for (std::size_t at = 0; at < row.size(); ++at) {
      std::cout << "  " << std::setw(at + 1 == row.size() ? 0 : static_cast<int>(widths[at])) << row[at];
    }
    std::cout << '\n';
  }
}

Row row_of(const PluginState& plugin) {
  if (!plugin.problem.empty()) return {plugin.kind, plugin.name, "unusable", plugin.problem};
  if (!plugin.allowed) return {plugin.kind, plugin.name, "excluded", "by FAIRLEAD_TRANSPORTS"};
  return {plugin.kind, plugin.name, "works", plugin.summary};
}

void print_devices(const std::vector<PluginState>& plugins) {
  std::vector<Row> rows;
  for (const PluginState& plugin : plugins) {
    for (const DeviceState& device : plugin.devices) {
      const char* state = !plugin.allowed   ? "excluded by FAIRLEAD_TRANSPORTS"
                          : !device.allowed ? "excluded by FAIRLEAD_DEVICES"
                                            : "allowed";
      rows.push_back({plugin.name, device.name, state});
    }
  }
  if (!rows.empty()) print_table("Devices", rows);
}

/// A file of rules fits on one line without its comments.
std::string on_one_line(const std::string& text) {
  if (text.find('\n') == std::string::npos) return text.empty() ? "(unset)" : text;
  std::vector<std::string> lines;
  for (const Line& line : meaningful_lines(text)) lines.push_back(line.text);
  return join(lines, "; ");
}

void print_text(const Survey& survey) {
  std::cout << "Fairlead " FAIRLEAD_VERSION "\n";
  print_table("Files", {{"library", survey.installation.library},
                        {"configuration", join(configuration_folders(survey.installation), ", ")},
                        {"profile", survey.profile.empty() ? "none; `mpirun -np 2 fairlead calibrate` makes one"
                                                           : survey.profile}});
  std::vector<Row> rows;
  for (const Library& library : libraries_of(survey.installation))
    rows.push_back({title_of(library.abi), library.path});
  print_table("Hosts", rows);
  rows.clear();
  for (const PluginState& plugin : survey.plugins) rows.push_back(row_of(plugin));
  print_table("Plugins", rows);
  print_devices(survey.plugins);
  rows.clear();
  for (const FarMemory& memory : list_far_memory()) {
    rows.push_back({memory.kind, memory.name, concat(memory.bytes >> 20, " MiB"), memory.details});
  }
  if (rows.empty()) rows.push_back({"no DAX device, CXL region or memory-only NUMA node"});
  print_table("Far memory", rows);
  rows.clear();
  for (std::size_t index = 0; index < setting_table().size(); ++index) {
    const RawValue& value = survey.settings.values()[index];
    rows.push_back({std::string(setting_table()[index].name), on_one_line(value.text), value.origin.describe()});
  }
  print_table("Settings", rows);
}

void print_json(const Survey& survey) {
  Json json = {{"format", 1},
               {"version", FAIRLEAD_VERSION},
               {"prefix", survey.installation.prefix},
               {"library", survey.installation.library},
               {"configuration_folders", configuration_folders(survey.installation)},
               {"profile", survey.profile},
               {"warnings", survey.warnings},
               {"errors", survey.errors}};
  for (const Library& library : libraries_of(survey.installation)) json["libraries"][library.abi] = library.path;
  for (const PluginState& plugin : survey.plugins) {
    Json devices = Json::array();
    for (const DeviceState& device : plugin.devices)
      devices.push_back({{"name", device.name}, {"allowed", device.allowed}});
    json["plugins"].push_back({{"kind", plugin.kind},
                               {"name", plugin.name},
                               {"path", plugin.path},
                               {"summary", plugin.summary},
                               {"works", plugin.problem.empty()},
                               {"problem", plugin.problem},
                               {"allowed", plugin.allowed},
                               {"devices", devices}});
  }
  json["far_memory"] = Json::array();
  for (const FarMemory& memory : list_far_memory()) {
    json["far_memory"].push_back(
        {{"kind", memory.kind}, {"name", memory.name}, {"bytes", memory.bytes}, {"details", memory.details}});
  }
  for (std::size_t index = 0; index < setting_table().size(); ++index) {
    const Setting& setting = setting_table()[index];
    json["settings"][std::string(setting.name)] = {{"value", survey.settings.text(setting.name)},
                                                   {"origin", survey.settings.values()[index].origin.describe()},
                                                   {"default", setting.default_text},
                                                   {"scope", setting.scope == Setting::Scope::kJob ? "job" : "rank"},
                                                   {"meaning", setting.meaning}};
  }
  std::cout << json.dump(2, ' ', false, Json::error_handler_t::replace) << '\n';
}

void info(bool as_json) {
  const Survey survey = take_survey();
  (as_json ? print_json : print_text)(survey);
  std::cout.flush();
  for (const std::string& warning : survey.warnings) warn(warning);
  for (const std::string& error : survey.errors) warn(error);
  if (!survey.errors.empty()) throw CLI::RuntimeError(1);
}

}  // namespace

void add_info(CLI::App& app) {
  CLI::App* command = app.add_subcommand("info", "Show which plugins work here, and every setting");
  const CLI::Option* json = command->add_flag("--json")->description("Print JSON");
  command->callback([json] { info(json->count() > 0); });
}

}  // namespace fairlead::command
