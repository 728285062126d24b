#include "release.h"

#include <dlfcn.h>
#include <uct/api/version.h>

#include <filesystem>

#include "base/loaded_path.h"
#include "base/text.h"

namespace fairlead::ucx {

std::string mismatch_of_releases() {
  const std::filesystem::path folder = path_of_loaded("libuct.so.0").parent_path();
  if (folder.empty()) return {};  // UCT is no shared library of its own.
  // Only UCP tells its version. It stays loaded, as it enters itself in lists that the rest of UCX keeps.
  void* ucp = dlopen((folder / "libucp.so.0").c_str(), RTLD_LAZY | RTLD_LOCAL);
  void* symbol = ucp != nullptr ? dlsym(ucp, "ucp_get_version") : nullptr;
  if (symbol == nullptr) return {};
  unsigned major = 0;
  unsigned minor = 0;
  unsigned patch = 0;
  reinterpret_cast<void (*)(unsigned*, unsigned*, unsigned*)>(symbol)(&major, &minor, &patch);
  if (major == UCT_VERNO_MAJOR && minor == UCT_VERNO_MINOR) return {};
  return concat("it was built for UCX ", UCT_VERNO_MAJOR, ".", UCT_VERNO_MINOR, ", but this process has UCX ", major,
                ".", minor, ". Build Fairlead against the one in ", folder.string());
}

}  // namespace fairlead::ucx
