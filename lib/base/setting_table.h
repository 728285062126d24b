#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/settings.h"

namespace fairlead {

/// What a setting's parser is given.
struct SettingInput {
  const std::string& text;  ///< As from RawSettings::text.
  const Origin& origin;
  const std::vector<std::string>& transports;  ///< Every valid name.
};

/// The declaration of a setting. Parsing, `fairlead info` and the table in docs/settings.md all follow from it.
struct Setting {
  enum class Scope : std::uint8_t { kJob, kLocal };
  enum class Spelling : std::uint8_t { kLoose, kExact };  ///< Whether case and inner spaces are dropped or kept.

  std::string_view name;
  std::string_view default_text = {};
  Scope scope = Scope::kJob;
  Spelling spelling = Spelling::kLoose;
  std::string_view meaning;
  /// Throws an Error that says what is allowed.
  void (*parse)(const SettingInput& input, Settings& settings);
};

/// In the order in which they are parsed.
std::span<const Setting> setting_table();

}  // namespace fairlead
