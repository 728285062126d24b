#include <CLI/CLI.hpp>
#include <memory>

#include "base/error.h"
#include "base/process.h"
#include "base/units.h"
#include "bench/request.h"
#include "commands.h"
#include "own_program.h"

namespace fairlead::command {
namespace {

struct Given {
  bench::Request request;
  std::string memory = "host";
  std::string largest = "16MiB";
};

void start(const Given& given, const CLI::Option& mpi) {
  bench::Request request = given.request;
  const std::optional<std::size_t> largest = parse_bytes(given.largest);
  if (!largest || *largest < 256 || *largest > 1 << 30) {
    throw CLI::ValidationError(concat("--largest takes a size from 256 to 1GiB, not ", in_quotes(given.largest)));
  }
  if (trim(request.folder).empty()) throw CLI::ValidationError("--output: the name is empty");
  if (!rank_from_launcher() && mpi.count() == 0) throw Error(bench::kNeedsTwoRanks);
  request.largest = *largest;
  request.on_gpu = given.memory == "gpu";
  become_own_program("bench", mpi, request.words());
}

}  // namespace

void add_bench(CLI::App& app) {
  const auto given = std::make_shared<Given>();
  bench::Request& request = given->request;
  const std::vector<std::string> tests(bench::kTestNames.begin(), bench::kTestNames.end());
  CLI::App* command = app.add_subcommand("bench", "Time messages and collectives by each route, beside the host MPI");
  command->option_defaults()->always_capture_default();
  command->add_option("-o,--output", request.folder, "Where to save results.json and the plots")->type_name("FOLDER");
  command->add_option("--memory", given->memory, "Where the buffers are")->check(CLI::IsMember({"host", "gpu"}));
  command->add_option("--largest", given->largest, "The largest message")->type_name("SIZE");
  command->add_option("--passes", request.passes, "How many times each figure is taken; the median counts")
      ->check(CLI::Range(1, 1000));
  command->option_defaults()->always_capture_default(false);
  command->add_option("--peer", request.peer, "Time rank 0's messages to this rank, instead of one of each class")
      ->check(CLI::Range(1, 1 << 24));
  command->add_option("tests", request.tests, "Only these tests")->check(CLI::IsMember(tests));
  const CLI::Option* mpi = add_mpi_option(*command);
  command->footer("Start it on idle nodes, with a core for each rank: mpirun -np 2 fairlead bench");
  command->callback([given, mpi] { start(*given, *mpi); });
}

}  // namespace fairlead::command
