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

/// Seconds, unless the number is followed by ns, us, ms, min or h; up to 1e9 s. Case and spaces do not matter.
std::optional<Seconds> parse_seconds(std::string_view text);

/// What `parse_rate` takes, for messages.
inline constexpr std::string_view kRateForms = "a rate such as \"400G\", \"400 Gb/s\" or \"50 GB/s\"";

struct Rate {
  double bytes_per_second = 0;
  /// The unit was all in one case, as in "gb/s", so its writer may not have meant what its B says.
  bool doubtful = false;
};

/// From 1 kb/s to 1 PB/s. A small b, or none, means bits and a capital B bytes; otherwise case and spaces do not
/// matter.
std::optional<Rate> parse_rate(std::string_view text);

}  // namespace fairlead
