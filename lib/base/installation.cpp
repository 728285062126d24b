#include "base/installation.h"

#include <dlfcn.h>
#include <link.h>
#include <sys/stat.h>

#include <filesystem>
#include <fstream>
#include <optional>

#include "base/build_facts.h"
#include "base/loaded_path.h"

namespace fairlead {
namespace {

namespace fs = std::filesystem;

/// Meson writes this at the top of a build tree. It lists the plugins, relative to there.
constexpr const char* kBuildTreeList = "uninstalled-plugins.txt";
constexpr int kDeepestInBuildTree = 3;

fs::path resolved(const fs::path& path) {
  std::error_code error;
  const fs::path real = fs::canonical(path, error);
  return error ? path : real;
}

/// Goes from `here` the way that leads from `from` to `to`.
fs::path follow(const fs::path& here, const fs::path& from, const fs::path& to) {
  const fs::path there = (here / to.lexically_normal().lexically_relative(from.lexically_normal())).lexically_normal();
  return there.has_filename() ? there : there.parent_path();
}

bool have_one_owner(const fs::path& a, const fs::path& b) {
  struct stat first {};
  struct stat second {};
  return stat(a.c_str(), &first) == 0 && stat(b.c_str(), &second) == 0 && first.st_uid == second.st_uid;
}

std::optional<Installation> build_tree_around(const fs::path& file) {
  fs::path top = file.parent_path();
  for (int depth = 0; depth <= kDeepestInBuildTree; ++depth, top = top.parent_path()) {
    // Another user's list, in /tmp say, must not decide which code is loaded.
    if (!have_one_owner(file, top / kBuildTreeList)) continue;
    Installation tree{top, top / "lib/interpose/libfairlead.so", top / "etc/fairlead", {}};
    tree.data_folder = top / "share/fairlead";
    std::ifstream list(top / kBuildTreeList);
    for (std::string plugin; std::getline(list, plugin);) {
      if (!plugin.empty()) tree.plugin_folders.push_back((top / plugin).parent_path());
    }
    return tree;
  }
  return std::nullopt;
}

Installation around(const fs::path& path, const fs::path& configured_folder) {
  const fs::path file = resolved(path);
  const fs::path prefix = follow(file.parent_path(), configured_folder, build::kPrefix);
  const fs::path libraries = follow(file.parent_path(), configured_folder, build::kLibraryFolder);
  Installation installed{prefix, libraries / "libfairlead.so", prefix / "etc/fairlead", {libraries / "fairlead"}};
  installed.data_folder = prefix / "share/fairlead";
  std::error_code ignored;
  if (fs::is_directory(installed.plugin_folders.front(), ignored)) return installed;
  return build_tree_around(file).value_or(installed);
}

}  // namespace

Installation Installation::of_library(const std::string& path) { return around(path, build::kLibraryFolder); }
Installation Installation::of_command(const std::string& path) { return around(path, build::kCommandFolder); }

Installation Installation::find() {
  Dl_info symbol{};
  void* map = nullptr;
  dladdr1(reinterpret_cast<void*>(&around), &symbol, &map, RTLD_DL_LINKMAP);
  const char* name = map == nullptr ? "" : static_cast<const link_map*>(map)->l_name;
  return name[0] == '\0' ? of_command("/proc/self/exe") : of_library(path_of_loaded(name));
}

}  // namespace fairlead
