#include "base/setting_table.h"

#include <algorithm>

#include "base/error.h"
#include "base/settings_file.h"
#include "base/units.h"
#include "base/whole_number.h"
#include "base/words.h"

namespace fairlead {
namespace {

constexpr Seconds kLongestStartWait{24 * 3600};

bool parse_switch(const std::string& text) {
  if (text == "1" || text == "on" || text == "yes" || text == "true") return true;
  if (text == "0" || text == "off" || text == "no" || text == "false") return false;
  throw Error("it must be 1, on, yes or true, or else 0, off, no or false");
}

/// Reads `a,b` or `^a,b`. The text is not empty.
template <typename Filter>
Filter parse_list(const std::string& text, std::string_view thing, std::string_view advice) {
  const bool excludes = text.front() == '^';
  std::vector<std::string> names = split(text, ",");
  if (names.empty()) throw Error("it names no ", thing, ". ", advice);
  for (std::string& name : names) {
    if (name.front() != '^') continue;
    if (!excludes) throw Error("it both allows and excludes ", thing, "s. ", advice);
    name.erase(0, 1);
    if (name.empty()) throw Error("^ is followed by no ", thing, ". ", advice);
  }
  return {excludes, std::move(names)};
}

void parse_transports(const SettingInput& input, Settings& settings) {
  if (input.text.empty()) return;
  const std::string allowed = concat("Give a list with commas, or ^ and a list, of: ", join(input.transports, ", "));
  auto filter = parse_list<TransportFilter>(input.text, "transport", allowed);
  for (const std::string& name : filter.names) {
    if (std::ranges::count(input.transports, name) == 0) {
      throw Error("there is no transport ", in_quotes(name), "; did you mean ", nearest(name, input.transports), "? ",
                  allowed);
    }
  }
  settings.transports = std::move(filter);
}

void parse_devices(const SettingInput& input, Settings& settings) {
  if (input.text.empty()) return;
  constexpr std::string_view kAdvice = "Give names with commas, as in eth0,mlx5_0:1, or ^ and names, as in ^docker*";
  auto filter = parse_list<DeviceFilter>(input.text, "device", kAdvice);
  for (const std::string& pattern : filter.patterns) {
    const bool is_malformed = pattern.find_first_of("/;{}'\"") != std::string::npos || pattern.front() == ':' ||
                              pattern.back() == ':' || std::ranges::count(pattern, ':') > 1 ||
                              std::ranges::count(pattern, '[') != std::ranges::count(pattern, ']');
    if (is_malformed) throw Error(in_quotes(pattern), " cannot name a device. ", kAdvice);
  }
  settings.devices = std::move(filter);
}

/// Transports read these numbers themselves, through fairlead_job.
template <std::uint32_t kLargest>
void check_number(const SettingInput& input, Settings& /*settings*/) {
  if (input.text.empty() || parse_whole_number(input.text).value_or(kLargest + 1) <= kLargest) return;
  throw Error("it must be a whole number from 0 to ", kLargest, ", in decimal or after 0x");
}

void check_partition_key(const SettingInput& input, Settings& /*settings*/) {
  constexpr std::uint32_t kFullMember = 0x8000;
  const std::uint32_t partition = parse_whole_number(input.text).value_or(0) & ~kFullMember;
  if (input.text.empty() || (partition > 0 && partition < kFullMember)) return;
  throw Error(
      "it must be from 0x1 to 0x7fff, or from 0x8001 to 0xffff with the membership bit, in decimal or after 0x");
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

void parse_trace_calls(const SettingInput& input, Settings& settings) {
  constexpr std::uint32_t kMostCalls = 20'000'000;
  settings.trace_calls = parse_whole_number(input.text).value_or(0);
  if (settings.trace_calls == 0 || settings.trace_calls > kMostCalls) {
    throw Error("it must be a whole number from 1 to ", kMostCalls);
  }
}

void parse_start_seconds(const SettingInput& input, Settings& settings) {
  const std::optional<Seconds> wait = parse_seconds(input.text);
  if (!wait || *wait <= Seconds(0) || *wait > kLongestStartWait) {
    throw Error("it must be a time above 0 and up to 24h, such as 20, 0.5 or 2min");
  }
  settings.start_wait = *wait;
}

void parse_hang_seconds(const SettingInput& input, Settings& settings) {
  const std::optional<Seconds> wait = parse_seconds(input.text);
  if (!wait) throw Error("it must be a time up to 1e9 s, such as 60 or 5min, or 0 for never");
  settings.hang_time = *wait;
}

void parse_flush(const SettingInput& input, Settings& /*settings*/) {
  if (input.text != "auto" && input.text != "always" && input.text != "never") {
    throw Error("it must be auto, always or never");
  }
}

using enum Setting::Scope;
using enum Setting::Spelling;

constexpr Setting kTable[] = {
    {.name = "FAIRLEAD_TRANSPORTS",
     .meaning = "`a,b` allows only these transports; `^a,b` allows all but these. Unset, all are allowed.",
     .parse = parse_transports},
    {.name = "FAIRLEAD_DEVICES",
     .scope = kLocal,
     .meaning = "`eth0,mlx5_0:1` allows only these devices; `^docker*` allows all but these. Unset, all are allowed.",
     .parse = parse_devices},
    {.name = "FAIRLEAD_GID_INDEX",
     .scope = kLocal,
     .meaning = "The entry of an RDMA port's GID table to use, from 0 to 255. Unset, the transport chooses.",
     .parse = check_number<255>},
    {.name = "FAIRLEAD_TRAFFIC_CLASS",
     .meaning =
         "The traffic class of RDMA packets, from 0 to 255. On RoCE v2 it is the DSCP times 4, plus the ECN bits.",
     .parse = check_number<255>},
    {.name = "FAIRLEAD_SERVICE_LEVEL",
     .meaning = "The InfiniBand service level, from 0 to 15. On RoCE it is the Ethernet priority.",
     .parse = check_number<15>},
    {.name = "FAIRLEAD_PARTITION_KEY",
     .meaning = "The InfiniBand partition, such as `0x8001`. Unset, the port's default one.",
     .parse = check_partition_key},
    {.name = "FAIRLEAD_SUMS",
     .default_text = "fixed",
     .meaning = "How floating-point reductions are summed: `fixed`, `host` or `exact`.",
     .parse = parse_sums},
    {.name = "FAIRLEAD_REPORT",
     .spelling = kExact,
     .meaning = "Path of one JSON report for the whole job; `%j` is the job's id.",
     .parse = [](const SettingInput& input, Settings& settings) { settings.report = input.text; }},
    {.name = "FAIRLEAD_TRACE",
     .spelling = kExact,
     .meaning = "Path of a timeline of the job's MPI calls, for Perfetto; `%j` is the job's id.",
     .parse = [](const SettingInput& input, Settings& settings) { settings.trace = input.text; }},
    {.name = "FAIRLEAD_TRACE_CALLS",
     .default_text = "1000000",
     .meaning = "How many calls the timeline holds. The ranks share them evenly, and each keeps its latest.",
     .parse = parse_trace_calls},
    {.name = "FAIRLEAD_DISABLE",
     .default_text = "0",
     .meaning = "`1`: everything goes to the host MPI. A report then records the host's times.",
     .parse = [](const SettingInput& input, Settings& settings) { settings.disable = parse_switch(input.text); }},
    {.name = "FAIRLEAD_HANG_SECONDS",
     .default_text = "0",
     .meaning = "A rank that has waited this long says what for, and goes on waiting. `0` is never; the most is 1e9 s.",
     .parse = parse_hang_seconds},
    {.name = "FAIRLEAD_VERIFY",
     .default_text = "0",
     .meaning = "`1`: every message is checked from buffer to buffer, and a difference ends the job.",
     .parse = [](const SettingInput& input, Settings& settings) { settings.verify = parse_switch(input.text); }},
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
     .parse = [](const SettingInput&, Settings&) {}},
    {.name = "FAIRLEAD_CXL_FLUSH",
     .default_text = "auto",
     .meaning =
         "Where cache lines of the pool are flushed: `auto` (between hosts), `always`, or `never` (a coherent pool).",
     .parse = parse_flush},
};

}  // namespace

std::span<const Setting> setting_table() { return kTable; }

}  // namespace fairlead
