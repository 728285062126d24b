#include "base/setting_table.h"

#include <algorithm>

#include "base/error.h"
#include "base/settings_file.h"
#include "base/units.h"
#include "base/words.h"

namespace fairlead {
namespace {

constexpr Seconds kLongestStartWait{24 * 3600};

bool parse_switch(const std::string& text) {
  if (text == "1" || text == "on" || text == "yes" || text == "true") return true;
  if (text == "0" || text == "off" || text == "no" || text == "false") return false;
  throw Error("it must be 1, on, yes or true, or else 0, off, no or false");
}

void parse_transports(const SettingInput& input, Settings& settings) {
  if (input.text.empty()) return;
  const std::string allowed = concat("Give a list with commas, or ^ and a list, of: ", join(input.transports, ", "));
  TransportFilter filter{input.text.front() == '^', split(input.text, ",")};
  if (filter.names.empty()) throw Error("it names no transport. ", allowed);
  for (std::string& name : filter.names) {
    if (name.front() == '^') {
      if (!filter.excludes) throw Error("it both allows and excludes transports. ", allowed);
      name.erase(0, 1);
    }
    if (name.empty()) throw Error("^ is followed by no transport. ", allowed);
    if (std::ranges::count(input.transports, name) == 0) {
      throw Error("there is no transport ", in_quotes(name), "; did you mean ", nearest(name, input.transports), "? ",
                  allowed);
    }
  }
  settings.transports = std::move(filter);
}

void parse_sums(const SettingInput& input, Settings& settings) {
  if (input.text == "fixed") {
    settings.sums = Sums::kFixed;
  } else if (input.text == "host") {
    settings.sums = Sums::kHost;
  } else if (input.text == "exact") {
    settings.sums = Sums::kExact;
  } else {
    throw Error("it must be fixed, host or exact");
  }
}

void parse_rules(const SettingInput& input, Settings& settings) {
  for (const Line& line : meaningful_lines(input.text)) {
    Origin origin = input.origin;
    if (origin.line != 0) origin.line += line.number - 1;
    for (std::string& rule : split(line.text, ";")) settings.rules.push_back({std::move(rule), origin.describe()});
  }
}

void parse_selector(const SettingInput& input, Settings& settings) {
  if (input.text.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") != std::string::npos) {
    throw Error("it must be the name of one selector plugin, such as cost or rules");
  }
  const std::string automatic = settings.rules.empty() ? "cost" : "rules";
  settings.selector = input.text == "auto" ? automatic : input.text;
}

void parse_unexpected_bytes(const SettingInput& input, Settings& settings) {
  const std::optional<std::size_t> bytes = parse_bytes(input.text);
  if (!bytes) throw Error("it must be ", kSizeForms);
  settings.unexpected_bytes = *bytes;
}

void parse_start_seconds(const SettingInput& input, Settings& settings) {
  const std::optional<Seconds> wait = parse_seconds(input.text);
  if (!wait || *wait <= Seconds(0) || *wait > kLongestStartWait) {
    throw Error("it must be a time above 0 and up to 24h, such as 20, 0.5 or 2min");
  }
  settings.start_wait = *wait;
}

using enum Setting::Scope;
using enum Setting::Spelling;

constexpr Setting kTable[] = {
    {.name = "FAIRLEAD_TRANSPORTS",
     .meaning = "`a,b` allows only these transports; `^a,b` allows all but these. Unset, all are allowed.",
     .parse = parse_transports},
    {.name = "FAIRLEAD_SUMS",
     .default_text = "fixed",
     .meaning = "How floating-point reductions are summed: `fixed`, `host` or `exact`.",
     .parse = parse_sums},
    {.name = "FAIRLEAD_REPORT",
     .spelling = kExact,
     .meaning = "Path of one JSON report for the whole job; `%j` is the job's id.",
     .parse = [](const SettingInput& input, Settings& settings) { settings.report = input.text; }},
    {.name = "FAIRLEAD_DISABLE",
     .default_text = "0",
     .meaning = "`1`: everything goes to the host MPI. A report then records the host's times.",
     .parse = [](const SettingInput& input, Settings& settings) { settings.disable = parse_switch(input.text); }},
    {.name = "FAIRLEAD_RULES",
     .spelling = kExact,
     .meaning = "Rules that force routes, such as `size>=64KiB on-node -> read; any -> copy`.",
     .parse = parse_rules},
    {.name = "FAIRLEAD_SELECTOR",
     .default_text = "auto",
     .meaning = "The plugin that chooses routes. `auto` is `rules` if there are rules, and `cost` otherwise.",
     .parse = parse_selector},
    {.name = "FAIRLEAD_MEASURE",
     .default_text = "on",
     .meaning =
         "Whether routes are timed, at start-up and as the job runs. `off` trusts the profile or the transports.",
     .parse = [](const SettingInput& input, Settings& settings) { settings.measure = parse_switch(input.text); }},
    {.name = "FAIRLEAD_PROFILE",
     .spelling = kExact,
     .meaning =
         "Path of a profile from `fairlead calibrate`, or `none`. Unset, the configuration folders are searched.",
     .parse = [](const SettingInput& input, Settings& settings) { settings.profile = input.text; }},
    {.name = "FAIRLEAD_ALGORITHMS",
     .meaning = "Forces the algorithms of collectives. Unset, costs choose.",
     .parse = [](const SettingInput& input, Settings& settings) { settings.algorithms = input.text; }},
    {.name = "FAIRLEAD_UNEXPECTED_BYTES",
     .default_text = "256MiB",
     .meaning = "How much a rank buffers of messages that have no receive yet. Past it, senders wait for a match.",
     .parse = parse_unexpected_bytes},
    {.name = "FAIRLEAD_START_SECONDS",
     .default_text = "20",
     .scope = kLocal,
     .meaning = "How long `MPI_Init` waits for the other ranks to show that they have the library.",
     .parse = parse_start_seconds},
    {.name = "FAIRLEAD_PLUGIN_PATH",
     .scope = kLocal,
     .spelling = kExact,
     .meaning = "Folders, separated by colons, that are searched for plugins before the installed folder.",
     .parse = [](const SettingInput& input, Settings& settings) { settings.plugin_path = split(input.text, ":"); }},
    {.name = "FAIRLEAD_CXL_PATH",
     .scope = kLocal,
     .spelling = kExact,
     .meaning = "The DAX device or file that holds the CXL pool, where discovery cannot tell.",
     .parse = [](const SettingInput& input, Settings& settings) { settings.cxl_path = input.text; }},
};

}  // namespace

std::span<const Setting> setting_table() { return kTable; }

}  // namespace fairlead
