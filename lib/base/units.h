#pragma once

#include <cstddef>
#include <optional>
#include <string_view>

#include "base/clock.h"

namespace fairlead {

/// What `parse_bytes` takes, for messages.
inline constexpr std::string_view kSizeForms = "a size up to 1PiB, such as 4096, 64KiB, 500MB or 1.5GiB";

/// KiB and K count in powers of 1024, kB in powers of 1000, and so on up to PiB. Case and spaces do not matter.
std::optional<std::size_t> parse_bytes(std::string_view text);

/// Seconds, unless the number is followed by ms, min or h. Case and spaces do not matter.
std::optional<Seconds> parse_seconds(std::string_view text);

}  // namespace fairlead
