#pragma once

#include <string>
#include <string_view>
#include <vector>

// Text as people type it. Nothing here depends on the program's locale.
namespace fairlead {

std::string_view trim(std::string_view text);
std::string lower_case(std::string_view text);
std::string upper_case(std::string_view text);

/// In lower case, and without any spaces.
std::string squeeze(std::string_view text);

/// The trimmed parts between any of `separators`, without the empty ones.
std::vector<std::string> split(std::string_view text, std::string_view separators);
std::string join(const std::vector<std::string>& parts, std::string_view separator);

/// The choice that the fewest edits lead to; empty if there is no choice.
std::string nearest(std::string_view word, const std::vector<std::string>& choices);

/// In quotes, on one line, and cut short if it would swamp a message.
std::string in_quotes(std::string_view text);

}  // namespace fairlead
