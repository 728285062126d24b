#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/clock.h"

namespace fairlead {

struct Installation;

enum class Sums : std::uint8_t { kFixed, kHost, kExact };

/// Which transports a job may use.
struct TransportFilter {
  bool excludes = true;  ///< Whether `names` are the forbidden ones, rather than the allowed ones.
  std::vector<std::string> names;

  bool allows(std::string_view name) const;
};

/// Which of this host's devices a rank may use.
struct DeviceFilter {
  bool excludes = true;               ///< Whether `patterns` match the forbidden ones, rather than the allowed ones.
  std::vector<std::string> patterns;  ///< In lower case, with the shell's wildcards.

  /// A pattern without a port matches every port of a device: mlx5_0 matches mlx5_0:2.
  bool allows(std::string_view device) const;
};

/// One routing rule as it was typed, for the `rules` selector to parse.
struct RuleText {
  std::string text;
  std::string origin;
};

/// What the settings mean. RawSettings fills it in; the defaults are in `setting_table`.
struct Settings {
  TransportFilter transports;
  DeviceFilter devices;
  Sums sums = Sums::kFixed;
  std::string report;  ///< Empty for no report. %j is still in it.
  std::string trace;   ///< The same for a timeline.
  std::size_t trace_calls = 0;
  std::vector<std::string> plugin_path;
  bool disable = false;
  std::string selector;  ///< The name of a selector plugin.
  std::vector<RuleText> rules;
  std::size_t unexpected_bytes = 0;
  Seconds start_wait{};
  Seconds hang_time{};  ///< Zero for never.
  bool verify = false;
  bool measure = false;
  std::string profile;     ///< A path, `none`, or empty for those in the configuration folders.
  std::string algorithms;  ///< In lower case, without spaces.
};

/// Where a value was set.
struct Origin {
  std::string place = "default";  ///< Or "environment", or a file.
  std::size_t line = 0;           ///< The line of a file on which the value starts.

  std::string describe() const;
};

struct RawValue {
  std::string text;  ///< As typed, without outer spaces.
  Origin origin;
};

/// The settings as text, each with its origin. A rank uses them in this order: `read`, `parse_local`, `job_wide` on
/// rank 0 or `adopt` on the others, `parse`.
class RawSettings {
 public:
  /// The defaults.
  RawSettings();

  /// Reads the installation's folder, the user's, then this process's environment. What is amiss becomes a warning.
  static RawSettings read(const Installation& installation);
  /// The same from any folders, of which later ones win, and a null-terminated list of NAME=VALUE.
  static RawSettings read(const std::vector<std::string>& folders, const char* const* environment);

  const std::vector<std::string>& warnings() const { return warnings_; }

  /// The values that hold for the whole job, for `adopt`. `found_transports` names this rank's transport plugins.
  std::string job_wide(const std::vector<std::string>& found_transports) const;
  /// Takes over another rank's job-wide values, unset ones too, after which `parse` judges them as that rank does.
  /// Throws Error if they come from a version with other settings.
  void adopt(std::string_view job_wide);

  /// Throws Error for a bad value. The standard transports and `found_transports` are the valid names of transports.
  Settings parse(const std::vector<std::string>& found_transports) const;
  /// As `parse`, with the defaults in place of the job-wide values.
  Settings parse_local() const;
  /// What `parse` would throw for each bad value.
  std::vector<std::string> errors(const std::vector<std::string>& found_transports) const;

  /// The value of a setting such as "FAIRLEAD_SUMS": "" if it is unset and has no default, null if there is no such
  /// setting. Apart from paths and rules it is in lower case, without spaces. Valid until `adopt`, even across a move.
  const char* text(std::string_view name) const;

  /// In the order of `setting_table`.
  std::span<const RawValue> values() const { return values_; }

 private:
  void read_folder(const std::string& folder);
  void set(std::string_view name, std::string_view text, const Origin& origin);
  void store(std::size_t index, RawValue value);
  Settings parse(const std::vector<std::string>& found_transports, std::vector<std::string>& errors) const;

  std::vector<RawValue> values_;
  std::vector<std::string> plain_texts_;  ///< What `text` returns.
  std::vector<std::string> warnings_;
  bool adopted_ = false;
  std::vector<std::string> adopted_transports_;
};

/// The folders that hold settings.conf and rules.conf; later ones win.
std::vector<std::string> configuration_folders(const Installation& installation);

/// The transports that settings may name even where they are not installed.
std::vector<std::string> standard_transports();

}  // namespace fairlead
