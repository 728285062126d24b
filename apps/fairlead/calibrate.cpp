#include <unistd.h>

#include <CLI/CLI.hpp>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <filesystem>

#include "base/error.h"
#include "base/words.h"
#include "commands.h"
#include "libraries.h"

namespace fairlead::command {
namespace {

namespace fs = std::filesystem;

bool has_launcher() {
  return std::ranges::any_of(std::array{"OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "SLURM_PROCID"},
                             [](const char* name) { return std::getenv(name) != nullptr; });
}

/// The measuring program has Fairlead built in, and a second one must not start beside it.
void drop_preload() {
  const char* preload = std::getenv("LD_PRELOAD");
  if (preload == nullptr) return;
  std::vector<std::string> entries = split(preload, ": ");
  std::erase_if(entries, [](const fs::path& entry) { return entry.filename().native().starts_with("libfairlead"); });
  setenv("LD_PRELOAD", join(entries, ":").c_str(), 1);
}

std::string measuring_program(const std::string& abi) {
  for (const Library& library : libraries_of(Installation::find())) {
    if (abi.empty() || abi == library.abi) return "fairlead-calibrate" + library.suffix;
  }
  throw Error("Fairlead was not built for ", title_of(abi), ". Configure it with -Dmore_mpicc=PATH");
}

void calibrate(const CLI::Option& output, const CLI::Option& mpi) {
  const std::string path = output.count() == 0 ? "" : output.as<std::string>();
  if (output.count() != 0 && trim(path).empty()) throw Error("--output: the name is empty");
  if (!has_launcher()) {
    throw Error(
        "calibrating takes two ranks or more. Run `mpirun -np 2 fairlead calibrate`; for the network too, give it two "
        "ranks on each of two nodes");
  }
  drop_preload();
  const std::string abi = mpi.count() != 0 ? mpi.as<std::string>() : abi_of_launcher();
  const fs::path program = fs::read_symlink("/proc/self/exe").replace_filename(measuring_program(abi));
  execl(program.c_str(), program.c_str(), path.c_str(), nullptr);
  throw Error("cannot run ", program.string(), ": ", std::strerror(errno), ". It is built only where MPI is found");
}

}  // namespace

void add_calibrate(CLI::App& app) {
  CLI::App* command = app.add_subcommand("calibrate", "Measure every route, and save a profile for later jobs");
  const CLI::Option* output = command->add_option("-o,--output")
                                  ->type_name("FILE")
                                  ->description("Where to save it, instead of the user's configuration folder");
  const CLI::Option* mpi = command->add_option("--mpi")
                               ->check(CLI::IsMember({"openmpi", "mpich"}))
                               ->description("The host, if the launcher does not tell and it is not the default one");
  command->footer("Start it on idle nodes, with a core for each rank: mpirun -np 2 fairlead calibrate");
  command->callback([output, mpi] { calibrate(*output, *mpi); });
}

}  // namespace fairlead::command
