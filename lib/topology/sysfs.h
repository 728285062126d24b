#pragma once

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <string>
#include <string_view>

#include "base/words.h"

namespace fairlead::topology {

/// The start of a sysfs file, trimmed; empty if it cannot be read.
inline std::string read_attribute(const std::string& path) {
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (file < 0) return {};
  char text[128];
  const ssize_t bytes = read(file, text, sizeof text);
  close(file);
  return std::string(trim(std::string_view(text, std::max<ssize_t>(bytes, 0))));
}

}  // namespace fairlead::topology
