#include "host/api.h"

#include <dlfcn.h>
#include <link.h>

#include <algorithm>
#include <cstdint>
#include <mutex>
#include <string_view>
#include <utility>
#include <vector>

#include "base/error.h"
#include "base/words.h"

namespace fairlead::host {
namespace {

constexpr const char* kLandmark = "PMPI_Get_library_version";

void* library = nullptr;
std::string_view library_path;  // It has no destructor, as MPI may be called from those of other libraries.

std::vector<std::string> loaded_objects() {
  std::vector<std::string> paths;
  const auto note = [](dl_phdr_info* object, std::size_t, void* list) {
    static_cast<std::vector<std::string>*>(list)->emplace_back(object->dlpi_name);
    return 0;
  };
  dl_iterate_phdr(note, &paths);
  return paths;
}

// Each object is asked in turn, as Python loads MPI with RTLD_LOCAL, out of reach of RTLD_NEXT.
bool find_library(const char* symbol, void*& found, std::string_view& found_path) {
  for (const std::string& path : loaded_objects()) {
    void* object = dlopen(path.empty() ? nullptr : path.c_str(), RTLD_LAZY | RTLD_NOLOAD);
    if (object == nullptr) continue;
    void* landmark = dlsym(object, symbol);
    Dl_info owner{};
    if (landmark != nullptr && dladdr(landmark, &owner) != 0) {
      found_path = owner.dli_fname;
      found = dlopen(owner.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
    }
    dlclose(object);
    if (found != nullptr) return true;
  }
  return false;
}

// Open MPI 4 has persistent collectives, but not yet under the standard's names.
void* find_standard_or_extension(const char* name) {
  void* standard = find_symbol(concat("PMPI_", name).c_str());
  return standard != nullptr ? standard : find_symbol(concat("PMPIX_", name).c_str());
}

std::pair<int, int> standard_of_host() {
  std::pair<int, int> standard;
  api.Get_version(&standard.first, &standard.second);
  return standard;
}

/// Empty for an MPI that Fairlead does not know, or that is so new that it may have more calls to take over.
/// Vendors rename their MPIs, so each is known by its objects rather than by its name.
std::string abi_of_host() {
  if (find_symbol("ompi_mpi_comm_world") != nullptr) {
    const std::string version = library_version();
    const bool is_other = version.starts_with("Open MPI v") && !version.starts_with("Open MPI v4.") &&
                          !version.starts_with("Open MPI v5.");
    return is_other || find_symbol("PMPI_Send_c") != nullptr ? "" : "openmpi";
  }
  return find_symbol("MPIR_Dup_fn") != nullptr && standard_of_host() <= std::pair(5, 0) ? "mpich" : "";
}

}  // namespace

bool is_loaded() {
  void* found = nullptr;
  std::string_view path;
  return find_library(kLandmark, found, path) && dlclose(found) == 0;
}

void* find_symbol(const char* name) { return dlsym(library, name); }

void bind() {
  static std::once_flag once;
  std::call_once(once, [] {
    if (!find_library(kLandmark, library, library_path)) {
      fatal("the program called MPI, but no MPI library is loaded. Link it with its MPI's compiler wrapper.");
    }
#define PASSED(name) api.name = reinterpret_cast<decltype(api.name)>(find_symbol("PMPI_" #name));
#define EXPORTED(name, arguments) PASSED(name)
#define PERSISTENT_FORM(name, arguments, collective) \
  api.name = reinterpret_cast<decltype(api.name)>(find_standard_or_extension(#name));
#include "host/functions.def"
    relay = api;
  });
}

std::string library_version() {
  std::string text(std::size_t{64} << 10, '\0');  // Another MPI may write more than ours would.
  int length = 0;
  api.Get_library_version(text.data(), &length);
  text.resize(text.find_first_of(std::string_view(",\n\0", 3)));
  // MPICH and MVAPICH lay their answers out as a table.
  if (const std::size_t label = text.find(" Version:"); label != std::string::npos) {
    text = concat(text.substr(0, label), " ", trim(text.substr(text.find(':', label) + 1)));
  }
  std::ranges::replace(text, '\t', ' ');
  return text;
}

std::optional<std::string> find_mismatch() {
  const std::string abi = abi_of_host();
  if (abi == kAbi) return std::nullopt;
  const std::string problem =
      concat("this library was built for ", kAbi == std::string_view("mpich") ? "MPICH" : "Open MPI",
             ", but the program uses ", library_version(), "; passing every call on to that. ");
  return problem + (abi.empty() ? "Fairlead works with Open MPI 4 and 5, and with MPICH's ABI up to MPI 5.0"
                                : concat("Use libfairlead-", abi, ".so, as `fairlead run` does if it is built"));
}

void* find_fitting_library() {
  const std::string landmark = "fairlead_serves_" + abi_of_host();
  void* found = nullptr;
  std::string_view path;
  return find_library(landmark.c_str(), found, path) ? found : nullptr;
}

bool is_newer_mpich() { return kAbi == std::string_view("mpich") && standard_of_host() > std::pair(4, 0); }

bool is_host_code(const void* address) {
  const auto holds = [](dl_phdr_info* object, std::size_t, void* wanted) {
    for (int i = 0; i < object->dlpi_phnum; ++i) {
      const ElfW(Phdr)& segment = object->dlpi_phdr[i];
      const std::uintptr_t offset = reinterpret_cast<std::uintptr_t>(wanted) - object->dlpi_addr - segment.p_vaddr;
      if (segment.p_type != PT_LOAD || offset >= segment.p_memsz) continue;
      const std::string_view path = object->dlpi_name;
      const bool component = path.substr(path.rfind('/') + 1).starts_with("mca_");
      return component || path == library_path ? 1 : -1;
    }
    return 0;
  };
  return dl_iterate_phdr(holds, const_cast<void*>(address)) == 1;
}

}  // namespace fairlead::host
