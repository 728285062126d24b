#include "own_program.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <filesystem>

#include "base/error.h"
#include "base/words.h"
#include "libraries.h"

namespace fairlead::command {
namespace {

namespace fs = std::filesystem;

/// These programs have Fairlead built in, and a second one must not start beside it.
void drop_preload() {
  const char* preload = std::getenv("LD_PRELOAD");
  if (preload == nullptr) return;
  std::vector<std::string> entries = split(preload, ": ");
  std::erase_if(entries, [](const fs::path& entry) { return entry.filename().native().starts_with("libfairlead"); });
  setenv("LD_PRELOAD", join(entries, ":").c_str(), 1);
}

std::string suffix_for(const std::string& abi) {
  for (const Library& library : libraries_of(Installation::find())) {
    if (abi.empty() || abi == library.abi) return library.suffix;
  }
  throw Error("Fairlead was not built for ", title_of(abi), ". Configure it with -Dmore_mpicc=PATH");
}

}  // namespace

const CLI::Option* add_mpi_option(CLI::App& command) {
  return command.add_option("--mpi")
      ->check(CLI::IsMember({"openmpi", "mpich"}))
      ->description("The host, if the launcher does not tell and it is not the default one");
}

void become_own_program(const std::string& name, const CLI::Option& mpi, std::vector<std::string> arguments) {
  drop_preload();
  const std::string suffix = suffix_for(mpi.count() != 0 ? mpi.as<std::string>() : abi_of_launcher());
  std::string program = fs::read_symlink("/proc/self/exe").replace_filename(concat("fairlead-", name, suffix));
  std::vector<char*> words = {program.data()};
  for (std::string& argument : arguments) words.push_back(argument.data());
  words.push_back(nullptr);
  execv(program.c_str(), words.data());
  throw Error("cannot run ", program, ": ", std::strerror(errno), ". It is built only where MPI is found");
}

}  // namespace fairlead::command
