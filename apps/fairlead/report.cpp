#include <CLI/CLI.hpp>
#include <memory>

#include "commands.h"
#include "report/command.h"

namespace fairlead::command {

void add_report(CLI::App& app) {
  CLI::App* command = app.add_subcommand("report", "Where a run's time and bytes went, or how two runs compare");
  const auto arguments = std::make_shared<report::Arguments>();
  command->add_option("FILE", arguments->file, "What a job wrote to FAIRLEAD_REPORT")->required()->type_name("");
  command->add_option("SECOND", arguments->second, "Another to compare it with, such as one with FAIRLEAD_DISABLE=1")
      ->type_name("");
  command->add_option("--html", arguments->html, "Write one HTML file, with charts")->type_name("OUT");
  command->add_flag("--json", arguments->json, "Print JSON");
  command->callback([arguments] { report::run(*arguments); });
}

}  // namespace fairlead::command
