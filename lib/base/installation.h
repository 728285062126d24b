#pragma once

#include <string>
#include <vector>

namespace fairlead {

/// Where Fairlead's files are: under a prefix, wherever that has been moved, or in a build tree.
struct Installation {
  std::string prefix;
  std::string library;  ///< libfairlead.so, which need not exist.
  std::string etc_folder;
  std::vector<std::string> plugin_folders;
  std::string data_folder{};  ///< PREFIX/share/fairlead.

  /// That of the library or program which this code is linked into.
  static Installation find();

  static Installation of_library(const std::string& path);
  static Installation of_command(const std::string& path);
};

}  // namespace fairlead
