#include <CLI/CLI.hpp>

#include "base/error.h"
#include "base/process.h"
#include "base/words.h"
#include "commands.h"
#include "own_program.h"

namespace fairlead::command {
namespace {

void calibrate(const CLI::Option& output, const CLI::Option& mpi) {
  const std::string path = output.count() == 0 ? "" : output.as<std::string>();
  if (output.count() != 0 && trim(path).empty()) throw Error("--output: the name is empty");
  if (!rank_from_launcher()) {
    throw Error(
        "calibrating takes two ranks or more. Run `mpirun -np 2 fairlead calibrate`; for the network too, give it two "
        "ranks on each of two nodes");
  }
  become_own_program("calibrate", mpi, {path});
}

}  // namespace

void add_calibrate(CLI::App& app) {
  CLI::App* command = app.add_subcommand("calibrate", "Measure every route, and save a profile for later jobs");
  const CLI::Option* output = command->add_option("-o,--output")
                                  ->type_name("FILE")
                                  ->description("Where to save it, instead of the user's configuration folder");
  const CLI::Option* mpi = add_mpi_option(*command);
  command->footer("Start it on idle nodes, with a core for each rank: mpirun -np 2 fairlead calibrate");
  command->callback([output, mpi] { calibrate(*output, *mpi); });
}

}  // namespace fairlead::command
