#include "select/profile.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <filesystem>

#include "base/error.h"
#include "base/settings_file.h"
#include "base/words.h"
#include "topology/fingerprint.h"

namespace fairlead {
namespace {

namespace fs = std::filesystem;

constexpr std::uint64_t kFormat = 1;
constexpr std::array<std::string_view, 2> kClassNames = {"off-node", "on-node"};
constexpr double kNanosecond = 1e-9;
constexpr std::size_t kMostProfiles = 64;
/// Clock rates, and neighbours on a shared machine, explain less than this.
constexpr double kClearlyOff = 3;

/// FNV-1a of what counts in a file, so that comments and line ends may change.
std::string checksum(std::span<const Line> lines) {
  std::uint64_t hash = 0xCBF29CE484222325;
  for (const Line& line : lines) {
    for (const char c : line.text + '\n') hash = (hash ^ static_cast<unsigned char>(c)) * 0x100000001B3;
  }
  return concat("checksum = ", hash);
}

template <typename Number>
Number number_in(std::string_view word) {
  Number number = 0;
  const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), number);
  if (error != std::errc() || end != word.data() + word.size()) throw Error(in_quotes(word), " is not a valid number");
  return number;
}

void add_measurement(std::vector<Measurement>& measurements, const std::vector<std::string>& words) {
  Measurement one;
  if (words.size() != 6 || words[0].size() > one.route.transport.size()) throw Error("it is not a route and a time");
  const auto* protocol = std::ranges::find(kProtocolNames, words[2]);
  if (protocol == kProtocolNames.end()) throw Error("there is no protocol ", in_quotes(words[2]));
  words[0].copy(one.route.transport.data(), one.route.transport.size());
  one.route.ordinal = number_in<std::uint32_t>(words[1]);
  one.route.protocol = static_cast<Protocol>(protocol - kProtocolNames.begin());
  one.route.fragment_bytes = number_in<std::uint32_t>(words[3]);
  one.sample = {number_in<std::uint32_t>(words[4]),
                Seconds(static_cast<double>(number_in<std::uint64_t>(words[5])) * kNanosecond)};
  if (one.sample.time == Seconds(0)) throw Error("the time is 0");
  if (!measurements.empty() && one.sample.bytes < measurements.back().sample.bytes) throw Error("the sizes fall");
  measurements.push_back(one);
}

void add_line(Profile& profile, const Line& line) {
  try {
    const auto [name, value] = parse_assignment(line.text);
    if (name == "fingerprint") profile.fingerprint = value;
    for (const bool on_node : {false, true}) {
      if (name == kClassNames[on_node]) add_measurement(profile.measured[on_node], split(value, " "));
    }
  } catch (const Error& error) {
    throw Error("line ", line.number, " is damaged: ", error.what());
  }
}

void check_frame(std::span<const Line> lines) {
  constexpr std::string_view kOpening = "format = ";
  if (lines.empty()) throw Error("it is empty or cut short");
  if (!lines.front().text.starts_with(kOpening)) throw Error("it is damaged or no profile, as it has no format");
  const auto format = number_in<std::uint64_t>(std::string_view(lines.front().text).substr(kOpening.size()));
  if (format != kFormat) throw Error("it has format ", format, ", and this version of Fairlead reads ", kFormat);
  if (!lines.back().text.starts_with("checksum")) throw Error("it is cut short");
  if (lines.back().text != checksum(lines.first(lines.size() - 1))) throw Error("it is damaged: its checksum is wrong");
}

/// The newest first.
std::vector<std::string> profiles_in(const std::string& folder) {
  std::vector<std::pair<fs::file_time_type, std::string>> found;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end; entry.increment(error)) {
    std::error_code ignored;
    if (entry->path().extension() == kProfileSuffix) found.emplace_back(entry->last_write_time(ignored), entry->path());
  }
  std::ranges::sort(found, std::greater());
  std::vector<std::string> paths;
  paths.reserve(found.size());
  for (auto& [time, path] : found) paths.push_back(std::move(path));
  return paths;
}

std::string ignoring(const std::string& path, std::string_view cause) {
  return concat("ignoring the profile ", path, ": ", cause, ". `fairlead calibrate` makes a new one.");
}

}  // namespace

std::string profile_text(const Profile& profile, std::string_view hardware) {
  std::string text = concat("# Made by `fairlead calibrate` on: ", hardware, "\nformat = ", kFormat,
                            "\nfingerprint = ", profile.fingerprint,
                            "\n# peers = transport device protocol fragment_bytes bytes nanoseconds\n");
  for (const bool on_node : {true, false}) {
    for (const auto& [route, sample] : profile.measured[on_node]) {
      const std::string transport(route.transport.begin(), std::ranges::find(route.transport, '\0'));
      text += concat(kClassNames[on_node], " = ", transport, " ", route.ordinal, " ", name_of(route.protocol), " ",
                     route.fragment_bytes, " ", sample.bytes, " ",
                     std::max(std::llround(sample.time.count() / kNanosecond), 1LL), "\n");
    }
  }
  return concat(text, checksum(meaningful_lines(text)), "\n");
}

Profile read_profile(const std::string& path) {
  const std::optional<std::string> text = read_text_file(path);
  if (!text) throw Error("there is no such file, or its folder cannot be entered");
  const std::vector<Line> lines = meaningful_lines(*text);
  check_frame(lines);
  Profile profile;
  profile.path = path;
  for (const Line& line : lines) add_line(profile, line);
  return profile;
}

std::vector<Profile> read_profiles(const std::string& named, const std::vector<std::string>& folders,
                                   std::vector<std::string>& warnings) {
  if (lower_case(named) == "none") return {};
  std::vector<std::string> paths;
  if (!named.empty()) paths.push_back(named);
  for (auto folder = folders.rbegin(); named.empty() && folder != folders.rend(); ++folder) {
    std::ranges::move(profiles_in(*folder), std::back_inserter(paths));
  }
  if (paths.size() > kMostProfiles) {
    warnings.push_back(concat("there are ", paths.size(), " profiles; only the first ", kMostProfiles, " are read"));
    paths.resize(kMostProfiles);
  }
  std::vector<Profile> profiles;
  for (const std::string& path : paths) {
    try {
      profiles.push_back(read_profile(path));
    } catch (const Error& error) {
      warnings.push_back(ignoring(path, error.what()));
    }
  }
  return profiles;
}

const Profile* profile_for(const std::string& fingerprint, std::span<const Profile> profiles, const std::string& named,
                           std::vector<std::string>& warnings) {
  for (const Profile& profile : profiles) {
    if (profile.fingerprint == fingerprint) return &profile;
    if (profile.path == named || fs::path(profile.path).stem() == fingerprint) {
      warnings.push_back(ignoring(profile.path, "it is from other hardware"));
    }
  }
  return nullptr;
}

Profile local_profile(const std::string& named, const std::vector<std::string>& folders,
                      std::vector<std::string>& warnings) {
  const std::vector<Profile> profiles = read_profiles(named, folders, warnings);
  const Profile* profile = profile_for(topology::fingerprint(), profiles, named, warnings);
  return profile != nullptr ? *profile : Profile{};
}

bool contradicts(std::span<const Measurement> quick, std::span<const Measurement> thorough) {
  return std::ranges::any_of(quick, [&](const Measurement& first) {
    std::vector<Sample> known;
    for (const Measurement& one : thorough) {
      if (one.route == first.route) known.push_back(one.sample);
    }
    if (known.empty()) return true;
    const CostCurve curve = CostCurve::through(known, {});
    int votes = 0;
    for (const Measurement& one : quick) {
      if (one.route != first.route) continue;
      const double ratio = one.sample.time / curve.at(one.sample.bytes);
      votes += ratio > kClearlyOff || ratio < 1 / kClearlyOff ? 1 : -1;
    }
    return votes >= 0;
  });
}

}  // namespace fairlead
