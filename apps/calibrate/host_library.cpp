#include "host_library.h"

#include <dlfcn.h>

#include <filesystem>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/words.h"
#include "host/api.h"
#include "host/launcher.h"

namespace fairlead::host {
namespace {

namespace fs = std::filesystem;

/// The last is empty, for the dynamic linker's own search.
std::vector<fs::path> folders_to_try() {
  std::vector<fs::path> folders;
  if (const fs::path launcher = launcher_program(); !launcher.empty()) {
    const fs::path prefix = launcher.parent_path().parent_path();
    folders = {prefix / "lib", prefix / "lib64"};
    std::error_code ignored;
    for (const fs::path& folder : fs::directory_iterator(prefix / "lib", ignored)) {
      if (folder.native().ends_with("-linux-gnu")) folders.push_back(folder);
    }
  }
  folders.emplace_back();
  return folders;
}

}  // namespace

void load_host_library() {
  const std::vector<std::string> names =
      split(kAbi == std::string_view("mpich") ? "libmpich.so.12 libmpi.so.12" : "libmpi.so.40", " ");
  for (const fs::path& folder : folders_to_try()) {
    for (const std::string& name : names) {
      if (dlopen((folder / name).c_str(), RTLD_NOW | RTLD_GLOBAL) != nullptr) return;
    }
  }
  throw Error("cannot load ", join(names, " or "), ": ", dlerror(), ". Add the MPI's folder to LD_LIBRARY_PATH");
}

}  // namespace fairlead::host
