#include "host/launcher.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <string>

#include "base/text.h"

namespace fairlead::host {
namespace {

constexpr int kSecondsBeforeEachSignal = 3;
constexpr int kMostDescriptors = 1 << 16;
/// Those of Open MPI 4, Open MPI 5 and MPICH.
constexpr std::array<std::string_view, 7> kLaunchers = {"orterun", "orted",           "prte",         "prterun",
                                                        "prted",   "hydra_pmi_proxy", "mpiexec.hydra"};

pid_t parent_of(pid_t process) {
  std::ifstream status(concat("/proc/", process, "/status"));
  pid_t parent = 0;
  for (std::string word; status >> word;) {
    if (word == "PPid:" && status >> parent) break;
  }
  return parent;
}

std::filesystem::path program_of(pid_t process) {
  std::error_code ignored;
  return std::filesystem::read_symlink(concat("/proc/", process, "/exe"), ignored);
}

/// The nearest ancestor that is `mpirun` or its daemon, or 0.
pid_t find_launcher() {
  for (pid_t process = getppid(); process > 1; process = parent_of(process)) {
    if (std::ranges::count(kLaunchers, program_of(process).filename().native()) != 0) return process;
  }
  return 0;
}

/// Runs after fork in a process with threads, so it makes only system calls. `status` reads no more once the launcher
/// has gone, even if its id is used again.
[[noreturn]] void watch(pid_t launcher, int status, int descriptors) {
  for (int descriptor = 0; descriptor < descriptors; ++descriptor) {
    if (descriptor != status) close(descriptor);
  }
  for (const int signal : {SIGTERM, SIGKILL}) {
    sleep(kSecondsBeforeEachSignal);
    if (char letter = 0; pread(status, &letter, 1, 0) != 1) break;
    kill(launcher, signal);
  }
  _exit(0);
}

}  // namespace

std::filesystem::path launcher_program() { return program_of(find_launcher()); }

void end_launcher_soon() {
  const pid_t launcher = find_launcher();
  const int status = launcher != 0 ? open(concat("/proc/", launcher, "/stat").c_str(), O_RDONLY | O_CLOEXEC) : -1;
  if (status < 0) return;
  const auto descriptors = static_cast<int>(std::min<long>(sysconf(_SC_OPEN_MAX), kMostDescriptors));
  const pid_t watcher = fork();
  if (watcher == 0) watch(launcher, status, descriptors);
  // The launcher kills this rank's whole group.
  if (watcher > 0) setpgid(watcher, watcher);
  close(status);
}

}  // namespace fairlead::host
