#pragma once

#include <CLI/CLI.hpp>
#include <string>
#include <vector>

// The command links no MPI, so it hands what needs a job to an MPI program that lies beside it.
namespace fairlead::command {

/// Adds --mpi, which names the host where the launcher does not.
const CLI::Option* add_mpi_option(CLI::App& command);

/// Replaces this process with the fairlead-NAME that was built for the job's host, or throws Error.
[[noreturn]] void become_own_program(const std::string& name, const CLI::Option& mpi,
                                     std::vector<std::string> arguments);

}  // namespace fairlead::command
