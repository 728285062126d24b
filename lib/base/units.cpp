#include "base/units.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <initializer_list>
#include <string>

#include "base/words.h"

namespace fairlead {
namespace {

constexpr double kMostBytes = 0x1p50;
constexpr double kLeastRate = 125;
constexpr double kMostRate = 1e15;
constexpr Seconds kLongestTime{1e9};  // It can be added to a reading of the clock.

struct Quantity {
  double number = 0;
  std::string unit;
};

std::optional<Quantity> split_quantity(std::string_view typed) {
  const std::string text = squeeze(typed);
  if (text.find_first_of("0123456789.") != 0) return std::nullopt;
  double number = 0;
  const auto [unit, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc()) return std::nullopt;
  return Quantity{number, std::string(unit, text.data() + text.size())};
}

bool is_one_of(std::string_view word, std::initializer_list<std::string_view> choices) {
  return std::ranges::find(choices, word) != choices.end();
}

std::optional<double> bytes_in(std::string_view unit) {
  if (is_one_of(unit, {"", "b", "byte", "bytes"})) return 1;
  const std::size_t prefix = std::string_view("kmgtp").find(unit.front());
  if (prefix == std::string_view::npos) return std::nullopt;
  const auto power = static_cast<double>(prefix + 1);
  if (is_one_of(unit.substr(1), {"", "i", "ib", "ibyte", "ibytes"})) return std::pow(1024.0, power);
  if (is_one_of(unit.substr(1), {"b", "byte", "bytes"})) return std::pow(1000.0, power);
  return std::nullopt;
}

std::optional<Seconds> time_of(const Quantity& quantity) {
  const Seconds count(quantity.number);
  if (is_one_of(quantity.unit, {"", "s", "sec", "secs", "second", "seconds"})) return count;
  if (is_one_of(quantity.unit, {"ns", "nsec"})) return count / 1e9;
  if (is_one_of(quantity.unit, {"us", "usec", "\u00B5s", "\u03BCs"})) return count / 1e6;
  if (is_one_of(quantity.unit, {"ms", "msec"})) return count / 1000;
  if (is_one_of(quantity.unit, {"m", "min", "mins", "minute", "minutes"})) return count * 60;
  if (is_one_of(quantity.unit, {"h", "hour", "hours"})) return count * 3600;
  return std::nullopt;
}

/// `unit` is what follows the prefix in `typed`, squeezed.
std::optional<Rate> rate_of_one(std::string_view unit, std::string_view typed) {
  const Rate bit{1.0 / 8};
  if (is_one_of(unit, {"", "be", "e"})) return bit;
  for (const std::string_view ending : {"/s", "/sec", "/second", "ps", "persecond"}) {
    if (!unit.ends_with(ending)) continue;
    unit.remove_suffix(ending.size());
    break;
  }
  if (is_one_of(unit, {"bit", "bits"})) return bit;
  if (is_one_of(unit, {"byte", "bytes"})) return Rate{1};
  if (unit != "b") return std::nullopt;
  const std::string_view letters = typed.substr(typed.find_last_of("0123456789") + 1);
  const bool is_capital = letters.find('B') != std::string_view::npos;
  const bool one_case = letters == lower_case(letters) || letters == upper_case(letters);
  if (one_case && squeeze(letters).ends_with("ps")) return bit;  // However it is written, "gbps" means bits.
  return Rate{is_capital ? 1 : bit.bytes_per_second, one_case};
}

}  // namespace

std::optional<std::size_t> parse_bytes(std::string_view text) {
  const std::optional<Quantity> quantity = split_quantity(text);
  if (!quantity) return std::nullopt;
  const std::optional<double> unit = bytes_in(quantity->unit);
  if (!unit) return std::nullopt;
  const double bytes = quantity->number * *unit;
  // There are no parts of a byte, and "64.000" means 64000 in much of the world.
  const bool has_point = text.find('.') != std::string_view::npos;
  if (*unit == 1 && (bytes != std::floor(bytes) || (has_point && bytes < 1000))) return std::nullopt;
  if (bytes > kMostBytes) return std::nullopt;
  return static_cast<std::size_t>(std::llround(bytes));
}

std::optional<Seconds> parse_seconds(std::string_view text) {
  const std::optional<Quantity> quantity = split_quantity(text);
  if (!quantity) return std::nullopt;
  const std::optional<Seconds> time = time_of(*quantity);
  return time && *time <= kLongestTime ? time : std::nullopt;
}

std::optional<Rate> parse_rate(std::string_view text) {
  const std::optional<Quantity> quantity = split_quantity(text);
  if (!quantity || quantity->unit.empty()) return std::nullopt;
  const std::string_view unit = quantity->unit;
  const std::size_t prefix = std::string_view("kmgtp").find(unit.front());
  if (prefix == std::string_view::npos) return std::nullopt;
  const bool binary = is_one_of(unit.substr(1), {"ib/s", "ib/sec"});
  std::optional<Rate> rate = binary ? Rate{1} : rate_of_one(unit.substr(1), text);
  if (!rate) return std::nullopt;
  rate->bytes_per_second *= quantity->number * std::pow(binary ? 1024.0 : 1000.0, static_cast<double>(prefix + 1));
  if (rate->bytes_per_second < kLeastRate || rate->bytes_per_second > kMostRate) return std::nullopt;
  return rate;
}

}  // namespace fairlead
