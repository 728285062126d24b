#pragma once

#include <cstdint>
#include <string>
#include <string_view>

// Quantities and names for people to read.
namespace fairlead::report {

/// 0 of nothing.
double share(double part, double whole);

std::string decimal(double value, int decimals);
std::string percent(double part, double whole);
std::string duration(double seconds);
/// To three digits.
std::string volume(double bytes);
/// With commas.
std::string whole_number(std::uint64_t count);
/// As in "1 rank" and "1,024 ranks".
std::string counted(std::uint64_t count, std::string_view noun);

/// Valid UTF-8, cut to a few lines' length. What could steer a terminal or reorder text is spelled out, as in \x1b.
std::string printable(std::string_view text);

}  // namespace fairlead::report
