#pragma once

#include <string_view>

#include "fairlead/plugin.h"

namespace fairlead {

/// Sets `why` to as much of `text` as fits.
inline void give_reason(fairlead_reason* why, std::string_view text) {
  why->text[text.copy(why->text, sizeof why->text - 1)] = '\0';
}

}  // namespace fairlead
