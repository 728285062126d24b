#pragma once

#include <optional>
#include <string>

namespace fairlead::report {

struct Arguments {
  std::string file;
  std::optional<std::string> second;
  std::optional<std::string> html;
  bool json = false;
};

/// Throws Error.
void run(const Arguments& arguments);

}  // namespace fairlead::report
