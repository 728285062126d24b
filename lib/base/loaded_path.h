#pragma once

#include <dlfcn.h>

#include <array>
#include <climits>
#include <filesystem>

namespace fairlead {

/// Where the library of this name was loaded from, or the bare name if it is not loaded.
/// A library may be loaded by a relative name, and the program may have changed its folder since.
inline std::filesystem::path path_of_loaded(const char* name) {
  std::filesystem::path path = name;
  if (path.is_absolute()) return path;
  if (void* handle = dlopen(name, RTLD_LAZY | RTLD_NOLOAD)) {
    std::array<char, std::size_t{2} * PATH_MAX> folder{};
    if (dlinfo(handle, RTLD_DI_ORIGIN, folder.data()) == 0) path = folder.data() / path.filename();
    dlclose(handle);
  }
  return path;
}

}  // namespace fairlead
