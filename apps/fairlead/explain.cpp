#include <CLI/CLI.hpp>
#include <memory>

#include "commands.h"
#include "explain/command.h"

namespace fairlead::command {

void add_explain(CLI::App& app) {
  CLI::App* command = app.add_subcommand(
      "explain", "Which path a message or collective would take, at what cost, and why not the others");
  const auto arguments = std::make_shared<explain::Arguments>();
  const auto add = [&](const char* name, explain::Arguments::Text& value, const char* form, const char* help) {
    const auto store = [&value](const std::string& text) { value = text; };
    command->add_option_function<std::string>(name, store, help)->type_name(form);
  };
  add("--topology", arguments->topology, "NAME|FILE",
      "A known machine, a TOML description or hwloc XML; default: this machine");
  add("--from", arguments->from, "END", "The sender's buffer: [NODE:]gpuN or [NODE:]cpuN");
  add("--to", arguments->to, "END", "The receiver's buffer");
  add("--bytes", arguments->bytes, "SIZE", "Such as 64MiB; for a collective, a rank's larger buffer; default: a table");
  command->add_flag("--strided", arguments->strided, "The message is not contiguous");
  add("--collective", arguments->collective, "OP", "Such as allreduce, allgather, alltoall or bcast");
  add("--memory", arguments->memory, "host|gpu", "Where the collective's buffers are; default: host");
  add("--ranks", arguments->ranks, "N", "Ranks fill nodes in order; default: the whole machine");
  add("--ranks-per-node", arguments->ranks_per_node, "N", "Default: one for each GPU or CPU");
  add("--svg", arguments->svg, "OUT", "Also draw the machine, with the route marked");
  command->add_flag("--json", arguments->json, "Print JSON");
  command->callback([arguments] { explain::run(*arguments); });
}

}  // namespace fairlead::command
