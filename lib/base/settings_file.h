#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace fairlead {

inline constexpr std::size_t kLargestTextFile = 256 << 10;

/// The file in UTF-8 with plain line ends, spaces and quotes, whatever editor saved it; nothing if there is no such
/// file. Throws Error if it is unreadable, too large or not text.
std::optional<std::string> read_text_file(const std::string& path);

struct Line {
  std::size_t number = 0;
  std::string text;
};

/// The trimmed lines that hold more than a comment. That starts with a # which begins a word outside quotes.
std::vector<Line> meaningful_lines(std::string_view text);

struct Assignment {
  std::string name;
  std::string value;
};

/// Reads `NAME = VALUE`, also with a colon, with quotes around the value, or after `export`. Throws Error otherwise.
Assignment parse_assignment(std::string_view line);

}  // namespace fairlead
