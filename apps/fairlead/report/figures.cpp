#include "report/figures.h"

#include <array>
#include <cmath>
#include <cstdio>

#include "base/text.h"

namespace fairlead::report {
namespace {

constexpr std::size_t kLongestText = 600;

std::string with_unit(double value, const char* unit) {
  return concat(decimal(value, value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2), " ", unit);
}

/// The length of the character that `text` starts with, or 0 if it is malformed or a control.
std::size_t plain_character_bytes(std::string_view text) {
  const auto first = static_cast<unsigned char>(text[0]);
  if (first < 0x80) return first >= ' ' && first != 0x7f ? 1 : 0;
  const std::size_t bytes = first >= 0xf0 ? 4 : first >= 0xe0 ? 3 : 2;
  if (first < 0xc0 || first > 0xf4 || text.size() < bytes) return 0;
  char32_t code = first & (0x7f >> bytes);
  for (const char next : text.substr(1, bytes - 1)) {
    if ((next & 0xc0) != 0x80) return 0;
    code = code << 6 | (next & 0x3f);
  }
  constexpr std::array<char32_t, 3> kLeast = {0xa0, 0x800, 0x10000};  // Below them lie C1 and the overlong forms.
  const auto is_within = [code](char32_t from, char32_t to) { return code >= from && code <= to; };
  const bool reorders = is_within(0x200e, 0x200f) || is_within(0x2028, 0x202e) || is_within(0x2066, 0x2069);
  return is_within(kLeast[bytes - 2], 0x10ffff) && !is_within(0xd800, 0xdfff) && !reorders ? bytes : 0;
}

}  // namespace

double share(double part, double whole) { return whole > 1e-12 ? part / whole : 0; }

std::string decimal(double value, int decimals) {
  std::array<char, 64> text{};
  std::snprintf(text.data(), text.size(), "%.*f", decimals, value);
  return text.data();
}

std::string percent(double part, double whole) {
  const double value = 100 * share(part, whole);
  if (value > 0 && value < 0.05) return "<0.1%";
  return decimal(value, value == 0 || std::abs(value) >= 9.95 ? 0 : 1) + "%";
}

std::string duration(double seconds) {
  const double size = std::abs(seconds);
  const char* sign = seconds < 0 ? "-" : "";
  if (size == 0) return "0 s";
  if (size >= 36000) return sign + with_unit(size / 3600, "h");
  if (size >= 0.9995) return sign + with_unit(size, "s");
  if (size >= 0.9995e-3) return sign + with_unit(size * 1e3, "ms");
  return sign + (size >= 0.9995e-6 ? with_unit(size * 1e6, "us") : with_unit(size * 1e9, "ns"));
}

std::string volume(double bytes) {
  constexpr std::array kUnits = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  std::size_t unit = 0;
  for (; bytes >= 1024 && unit + 1 < kUnits.size(); ++unit) bytes /= 1024;
  return bytes == std::floor(bytes) ? concat(decimal(bytes, 0), " ", kUnits[unit]) : with_unit(bytes, kUnits[unit]);
}

std::string whole_number(std::uint64_t count) {
  std::string text = std::to_string(count);
  for (std::size_t end = text.size(); end > 3; end -= 3) text.insert(end - 3, ",");
  return text;
}

std::string counted(std::uint64_t count, std::string_view noun) {
  return concat(whole_number(count), " ", noun, count == 1 ? "" : "s");
}

std::string printable(std::string_view text) {
  std::string safe;
  while (!text.empty() && safe.size() < kLongestText) {
    const std::size_t bytes = plain_character_bytes(text);
    const auto first = static_cast<unsigned char>(text[0]);
    constexpr std::string_view kDigits = "0123456789abcdef";
    safe += bytes != 0 ? std::string(text.substr(0, bytes)) : concat("\\x", kDigits[first >> 4], kDigits[first & 15]);
    text.remove_prefix(bytes != 0 ? bytes : 1);
  }
  return text.empty() ? safe : safe + "...";
}

}  // namespace fairlead::report
