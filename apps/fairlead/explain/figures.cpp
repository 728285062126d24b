#include "explain/figures.h"

#include <array>
#include <cstdio>

#include "base/text.h"

namespace fairlead::explain {
namespace {

std::string three_digits(double value, const char* unit) {
  const int decimals = value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2;
  std::array<char, 64> text{};
  std::snprintf(text.data(), text.size(), "%.*f %s", decimals, value, unit);
  return text.data();
}

}  // namespace

std::string size_text(std::size_t bytes) {
  constexpr std::array kUnits = {"B", "KiB", "MiB", "GiB", "TiB", "PiB"};
  std::size_t unit = 0;
  for (; bytes != 0 && bytes % 1024 == 0 && unit + 1 < kUnits.size(); ++unit) bytes /= 1024;
  return concat(bytes, " ", kUnits[unit]);
}

std::string time_text(Seconds time) {
  const double seconds = time.count();
  if (seconds >= 1) return three_digits(seconds, "s");
  return seconds >= 1e-3 ? three_digits(seconds * 1e3, "ms") : three_digits(seconds * 1e6, "us");
}

std::string speed_text(double bytes_per_second) {
  return bytes_per_second >= 1e9 ? three_digits(bytes_per_second / 1e9, "GB/s")
                                 : three_digits(bytes_per_second / 1e6, "MB/s");
}

}  // namespace fairlead::explain
