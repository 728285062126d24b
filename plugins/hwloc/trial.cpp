#include "trial.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "base/error.h"
#include "base/words.h"

namespace fairlead::hwloc {
namespace {

/// The child's last byte. Its exit status would be lost where SIGCHLD is ignored.
constexpr char kLoaded = '\1';
constexpr char kRefused = '\2';
constexpr std::size_t kMostKept = 300;

[[noreturn]] void be_child(const std::function<void()>& load, int pipe) {
  dup2(pipe, STDERR_FILENO);
  for (const int signal : {SIGSEGV, SIGBUS, SIGABRT, SIGFPE, SIGALRM}) std::signal(signal, SIG_DFL);
  const rlimit no_core{};
  setrlimit(RLIMIT_CORE, &no_core);
  alarm(kLongestTrialSeconds);
  setenv("HWLOC_XML_VERBOSE", "1", 1);
  char outcome = kLoaded;
  try {
    load();
  } catch (const std::exception& error) {
    dprintf(pipe, "\n%s\n", error.what());
    outcome = kRefused;
  }
  _exit(write(pipe, &outcome, 1) == 1 ? 0 : 1);
}

/// The start of what comes through `pipe`, then its last byte.
std::string drain(int pipe) {
  std::string text;
  char last = '\0';
  char block[4096];
  for (ssize_t bytes = 0; (bytes = read(pipe, block, sizeof block)) != 0;) {
    if (bytes < 0 && errno != EINTR) break;
    if (bytes < 0) continue;
    if (text.size() < sizeof block) text.append(block, bytes);
    last = block[bytes - 1];
  }
  return text + last;
}

/// Skips hwloc's banners, and the name that it has for text in memory.
std::string first_complaint(std::string_view said) {
  constexpr std::string_view kSource = "xmlbuffer: ";
  for (const std::string& line : split(said, "\n")) {
    if (!line.starts_with('*')) return line.substr(line.starts_with(kSource) ? kSource.size() : 0, kMostKept);
  }
  return "hwloc cannot load it";
}

}  // namespace

void try_in_child(const std::function<void()>& load) {
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0) throw Error("cannot make a pipe: ", std::strerror(errno));
  const pid_t child = fork();
  if (child == 0) be_child(load, ends[1]);
  const int fork_error = errno;
  close(ends[1]);
  const std::string said = drain(ends[0]);
  close(ends[0]);
  if (child < 0) throw Error("cannot start a process: ", std::strerror(fork_error));
  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  if (said.back() == kLoaded) return;
  if (WIFSIGNALED(status) && WTERMSIG(status) == SIGALRM) {
    throw Error("hwloc took longer over it than the limit of ", kLongestTrialSeconds, " s");
  }
  if (said.back() != kRefused) throw Error("it is damaged, and makes hwloc crash");
  throw Error("it is damaged: ", first_complaint(said));
}

}  // namespace fairlead::hwloc
