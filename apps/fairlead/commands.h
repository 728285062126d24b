#pragma once

namespace CLI {
class App;
}

// Each subcommand has a file, and a function here that main.cpp calls. Its callback reports a failure by throwing:
// an Error is printed and gives status 1, and a CLI::RuntimeError gives its own status in silence.
namespace fairlead::command {

void add_bench(CLI::App& app);
void add_calibrate(CLI::App& app);
void add_explain(CLI::App& app);
void add_info(CLI::App& app);
void add_report(CLI::App& app);

/// `arguments` is the whole command line, ending with null: a parser must not touch the program's part of it.
/// Returns how many of them are Fairlead's own.
int add_run(CLI::App& app, int count, char** arguments);

}  // namespace fairlead::command
