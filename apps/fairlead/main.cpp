#include <CLI/CLI.hpp>
#include <iostream>

#include "base/error.h"
#include "base/words.h"
#include "commands.h"

namespace fairlead::command {
namespace {

constexpr int kUsageStatus = 2;

std::string explain_misuse(const CLI::App& app, const CLI::ParseError& error) {
  if (!app.get_subcommands().empty()) {
    return concat(error.what(), "; see `fairlead ", app.get_subcommands().front()->get_name(), " --help`");
  }
  std::vector<std::string> names;
  for (const CLI::App* command : app.get_subcommands({})) names.push_back(command->get_name());
  const std::vector<std::string> words = app.remaining();
  if (words.empty()) return concat("name a command (", join(names, ", "), "); see `fairlead --help`");
  if (words.front().starts_with('-')) return concat("there is no option ", words.front(), "; see `fairlead --help`");
  return concat("there is no command ", in_quotes(words.front()), "; did you mean ", nearest(words.front(), names),
                "? See `fairlead --help`");
}

int dispatch(int count, char** arguments) {
  CLI::App app("Makes unmodified MPI programs communicate faster.", "fairlead");
  app.set_version_flag("--version", "fairlead " FAIRLEAD_VERSION);
  app.require_subcommand(1);
  const int own_count = add_run(app, count, arguments);
  add_info(app);
  add_explain(app);
  add_calibrate(app);
  add_bench(app);
  add_report(app);
  try {
    app.parse(own_count, arguments);
    return 0;
  } catch (const CLI::RuntimeError& failure) {
    return failure.get_exit_code();
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    warn(explain_misuse(app, error));
    return kUsageStatus;
  }
}

}  // namespace
}  // namespace fairlead::command

int main(int count, char** arguments) {
  try {
    const int status = fairlead::command::dispatch(count, arguments);
    if (!std::cout.flush()) throw fairlead::Error("cannot write to standard output");
    return status;
  } catch (const std::exception& error) {
    fairlead::warn(error.what());
    return 1;
  }
}
