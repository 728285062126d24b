#pragma once

#include <functional>
#include <string>
#include <string_view>

namespace fairlead::report {

using TextSink = std::function<void(std::string_view text)>;
/// Gives a text in pieces, so that a long one is never all in memory.
using TextSource = std::function<void(const TextSink& write)>;

/// Replaces a file with all of the text, or leaves it as it was. A device, pipe or open descriptor is written in place.
/// Throws Error with the cause, and raises no signal.
void write_whole(const std::string& path, const TextSource& text);
void write_whole(const std::string& path, std::string_view text);

}  // namespace fairlead::report
