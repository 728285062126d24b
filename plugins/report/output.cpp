#include "output.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <charconv>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <optional>

#include "base/clock.h"
#include "base/error.h"

namespace fairlead::report {
namespace {

namespace fs = std::filesystem;

constexpr int kMostLinks = 40;

int checked(int result) {
  if (result < 0) throw Error(std::strerror(errno));
  return result;
}

/// A closed pipe or a limit on file sizes must not kill a job that has succeeded.
class WriteSignalsHeld {
 public:
  WriteSignalsHeld() {
    sigemptyset(&signals_);
    sigaddset(&signals_, SIGPIPE);
    sigaddset(&signals_, SIGXFSZ);
    pthread_sigmask(SIG_BLOCK, &signals_, &before_);
  }
  WriteSignalsHeld(const WriteSignalsHeld&) = delete;
  ~WriteSignalsHeld() {
    const timespec at_once{};
    while (sigtimedwait(&signals_, nullptr, &at_once) > 0) {
    }
    pthread_sigmask(SIG_SETMASK, &before_, nullptr);
  }

 private:
  sigset_t signals_{};
  sigset_t before_{};
};

class Output {
 public:
  explicit Output(int descriptor) : descriptor_(checked(descriptor)) {}
  Output(const Output&) = delete;
  ~Output() { close(descriptor_); }

  int descriptor() const { return descriptor_; }

  void write_all(const TextSource& source) const {
    source([this](std::string_view text) { write_piece(text); });
  }

 private:
  void write_piece(std::string_view text) const {
    while (!text.empty()) {
      const ssize_t written = write(descriptor_, text.data(), text.size());
      if (written >= 0) {
        text.remove_prefix(written);
      } else if (errno == EAGAIN) {
        pollfd room{descriptor_, POLLOUT, 0};
        poll(&room, 1, -1);
      } else if (errno != EINTR) {
        throw Error(std::strerror(errno));
      }
    }
  }

  int descriptor_;
};

/// Opening such a name afresh would write over what the program has printed, and fails for a socket.
std::optional<int> descriptor_named(const fs::path& path) {
  if (path.parent_path() != "/dev/fd" && path.parent_path() != "/proc/self/fd") return std::nullopt;
  const std::string name = path.filename();
  int descriptor = -1;
  std::from_chars(name.data(), name.data() + name.size(), descriptor);
  return descriptor;
}

fs::path behind_links(fs::path path) {
  for (int links = 0; !descriptor_named(path); ++links) {
    std::error_code not_a_link;
    const fs::path target = fs::read_symlink(path, not_a_link);
    if (not_a_link) break;
    if (links == kMostLinks) throw Error(std::strerror(ELOOP));
    path = path.parent_path() / target;
  }
  return path;
}

void fill_file(const Output& output, const TextSource& text, std::optional<mode_t> mode) {
  if (mode) fchmod(output.descriptor(), *mode);
  output.write_all(text);
  // A network file system may report a full quota only now.
  if (fsync(output.descriptor()) != 0 && errno != EINVAL) throw Error(std::strerror(errno));
}

/// Where the file system can, the draft gets its name only once it is whole, so a job that is killed leaves none.
void write_draft(const fs::path& draft, const TextSource& text, std::optional<mode_t> mode) {
  const fs::path folder = draft.parent_path() / ".";
  if (const int nameless = open(folder.c_str(), O_WRONLY | O_TMPFILE | O_CLOEXEC, 0666); nameless >= 0) {
    const Output output(nameless);
    fill_file(output, text, mode);
    if (linkat(AT_FDCWD, concat("/proc/self/fd/", nameless).c_str(), AT_FDCWD, draft.c_str(), AT_SYMLINK_FOLLOW) == 0) {
      return;
    }
  }
  fill_file(Output(open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666)), text, mode);
}

void replace_file(const fs::path& path, const TextSource& text, std::optional<mode_t> mode) {
  const fs::path draft =
      path.parent_path() / concat(".fairlead-", getpid(), "-", Clock::now().time_since_epoch().count());
  try {
    write_draft(draft, text, mode);
    checked(std::rename(draft.c_str(), path.c_str()));
  } catch (...) {
    unlink(draft.c_str());
    throw;
  }
}

}  // namespace

void write_whole(const std::string& path, std::string_view text) {
  write_whole(path, [text](const TextSink& write) { write(text); });
}

void write_whole(const std::string& path, const TextSource& text) {
  const WriteSignalsHeld held;
  const fs::path target = behind_links(path);
  if (const std::optional<int> descriptor = descriptor_named(target)) {
    std::fflush(stdout);
    return Output(fcntl(*descriptor, F_DUPFD_CLOEXEC, 0)).write_all(text);
  }
  struct stat status {};
  if (stat(target.c_str(), &status) != 0) return replace_file(target, text, std::nullopt);
  // Without O_NONBLOCK, a pipe that nobody reads would hang the job.
  if (!S_ISREG(status.st_mode)) return Output(open(target.c_str(), O_WRONLY | O_NONBLOCK | O_CLOEXEC)).write_all(text);
  checked(access(target.c_str(), W_OK));
  replace_file(target, text, status.st_mode & 0777);
}

}  // namespace fairlead::report
