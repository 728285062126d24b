#include <sys/stat.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <filesystem>

#include "base/error.h"
#include "base/installation.h"
#include "base/words.h"
#include "commands.h"
#include "libraries.h"
#include "transport/elf_file.h"

namespace fairlead::command {
namespace {

namespace fs = std::filesystem;

// As in the shell.
constexpr int kNotExecutableStatus = 126;
constexpr int kNotFoundStatus = 127;

std::string variable(const char* name, const char* fallback = "") {
  const char* value = std::getenv(name);
  return value == nullptr ? fallback : value;
}

void append_to(const char* name, const std::string& entry) {
  const std::string before = variable(name);
  setenv(name, (before.empty() ? entry : concat(before, ":", entry)).c_str(), 1);
}

/// Goes behind what is preloaded already, so that a profiler stays in front.
void preload(const fs::path& library) {
  if (access(library.c_str(), R_OK) != 0) throw Error("cannot read ", library.string(), ": ", std::strerror(errno));
  for (const std::string& entry : split(variable("LD_PRELOAD"), ": ")) {
    std::error_code ignored;
    if (fs::equivalent(entry, library, ignored)) return;
  }
  const std::string folder = library.parent_path();
  if (folder.find_first_of(": ") == std::string::npos) return append_to("LD_PRELOAD", library);
  if (folder.find_first_of(":;") != std::string::npos) {
    throw Error("cannot preload ", library.string(),
                ": the dynamic linker splits such a path. Move Fairlead to a folder with no colon or semicolon");
  }
  // Spaces separate the entries of LD_PRELOAD, but not those of LD_LIBRARY_PATH.
  append_to("LD_LIBRARY_PATH", folder);
  append_to("LD_PRELOAD", library.filename());
}

/// The file that execvp will run; empty if there is none.
std::string locate(const std::string& program) {
  const auto runs = [](const std::string& path) {
    std::error_code ignored;
    return fs::is_regular_file(path, ignored) && access(path.c_str(), X_OK) == 0;
  };
  if (program.find('/') != std::string::npos) return runs(program) ? program : "";
  for (const std::string& folder : split(variable("PATH", "/bin:/usr/bin"), ":")) {
    if (runs(concat(folder, "/", program))) return concat(folder, "/", program);
  }
  return "";
}

/// Why the dynamic linker will ignore the preload; empty if it will not.
std::string obstacle_to_preload(const std::string& path) {
  struct stat status {};
  const std::optional<ElfFile> elf = ElfFile::read(path);
  if (!elf || stat(path.c_str(), &status) != 0) return "";
  if (!elf->native) return "built for another word size";
  if (!elf->has_interpreter && !elf->cut_short) return "statically linked";
  if ((status.st_mode & S_ISUID) != 0 && status.st_uid != getuid()) return "setuid";
  if ((status.st_mode & S_ISGID) != 0 && status.st_gid != getgid()) return "setgid";
  return "";
}

std::string why_not_run(const std::string& program, int error) {
  std::error_code ignored;
  const bool is_path = program.find('/') != std::string::npos;
  if (is_path && fs::is_directory(program, ignored)) return "it is a folder";
  if (error != ENOENT) return std::strerror(error);
  if (!locate(program).empty()) return "the interpreter that it names does not exist";
  if (is_path) return std::strerror(error);
  return fs::is_regular_file(program, ignored) ? concat("it is not in PATH; did you mean ./", program, "?")
                                               : "it is not in PATH";
}

/// A script may load any MPI, so it gets every library. Each hands its calls to the one that fits, and the likeliest
/// comes first to save that step.
std::vector<Library> libraries_for(const std::string& path) {
  std::vector<Library> libraries = libraries_of(Installation::find());
  const std::string linked = abi_linked_by(path);
  const auto likeliest = std::ranges::find(libraries, linked.empty() ? abi_of_launcher() : linked, &Library::abi);
  if (likeliest != libraries.end()) std::iter_swap(libraries.begin(), likeliest);
  if (!linked.empty()) libraries.resize(1);  // If it is the wrong one, it says so.
  return libraries;
}

[[noreturn]] void run(char** program) {
  const std::string name = program[0];
  for (const Library& library : libraries_for(locate(name))) preload(library.path);
  if (const std::string obstacle = obstacle_to_preload(locate(name)); !obstacle.empty()) {
    warn(concat(name, " is ", obstacle, ", so the library cannot be preloaded; it runs without Fairlead"));
  }
  execvp(program[0], program);
  const int error = errno;
  warn(concat("cannot run ", in_quotes(name), ": ", why_not_run(name, error)));
  throw CLI::RuntimeError(error == ENOENT ? kNotFoundStatus : kNotExecutableStatus);
}

/// The place of PROGRAM in `fairlead run [OPTION...] [--] PROGRAM...`, or `count`.
int place_of_program(int count, char** arguments) {
  if (count < 2 || std::string_view(arguments[1]) != "run") return count;
  for (int place = 2; place < count; ++place) {
    if (std::string_view(arguments[place]) == "--") return place + 1;
    if (arguments[place][0] != '-') return place;
  }
  return count;
}

}  // namespace

int add_run(CLI::App& app, int count, char** arguments) {
  const int place = place_of_program(count, arguments);
  CLI::App* command = app.add_subcommand("run", "Run one rank of a program with the library in place");
  command->footer("The program and its arguments follow, as in: mpirun -np 4 fairlead run ./model --steps 100");
  command->callback([program = arguments + place] {
    if (*program == nullptr) throw CLI::RequiredError("a program to run");
    run(program);
  });
  return place > 2 && std::string_view(arguments[place - 1]) == "--" ? place - 1 : place;
}

}  // namespace fairlead::command
