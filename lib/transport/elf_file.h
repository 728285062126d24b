#pragma once

#include <optional>
#include <string>

namespace fairlead {

/// What the headers of a program or shared object say.
struct ElfFile {
  bool native = false;  ///< Whether it has this process's word size. If not, nothing else is known.
  bool cut_short = false;
  bool has_interpreter = false;

  /// Nothing if the file is unreadable or of another format.
  static std::optional<ElfFile> read(const std::string& path);
};

}  // namespace fairlead
