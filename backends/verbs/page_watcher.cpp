#include "page_watcher.h"

#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <cinttypes>
#include <cstdio>
#include <cstring>
#include <fstream>
#include <string>
#include <system_error>
#include <thread>

#include "base/signals_blocked.h"

namespace fairlead::verbs {
namespace {

/// Before Linux 5.19, `mprotect` to read-only and back can replace a pinned page, and no event tells of it.
bool keeps_pinned_pages() {
  utsname system{};
  return uname(&system) == 0 && strverscmp(system.release, "5.19") >= 0;
}

}  // namespace

PageWatcher* PageWatcher::instance() {
  static auto* const watcher = new PageWatcher;
  static const bool started = keeps_pinned_pages() && watcher->start();
  return started ? watcher : nullptr;
}

bool PageWatcher::start() {
  descriptor_ = static_cast<int>(syscall(SYS_userfaultfd, O_CLOEXEC | O_NONBLOCK | UFFD_USER_MODE_ONLY));
  if (descriptor_ < 0) return false;
  const std::size_t bytes = sysconf(_SC_PAGESIZE);
  void* page = mmap(nullptr, bytes, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  own_page_ = {reinterpret_cast<std::uintptr_t>(page), reinterpret_cast<std::uintptr_t>(page) + bytes};
  uffdio_api api{.api = UFFD_API,
                 .features = UFFD_FEATURE_EVENT_UNMAP | UFFD_FEATURE_EVENT_REMOVE | UFFD_FEATURE_EVENT_REMAP,
                 .ioctls = 0};
  if (page != MAP_FAILED && ioctl(descriptor_, UFFDIO_API, &api) == 0 && watch(own_page_) && is_settled()) {
    try {
      const SignalsBlocked blocked;
      std::thread([this] { listen(); }).detach();
      return true;
    } catch (const std::system_error&) {  // No thread, so no watcher.
    }
  }
  close(descriptor_);
  return false;
}

// In this mode the program's page faults never come here, as no page is ever write-protected.
bool PageWatcher::watch(Span mappings) const {
  uffdio_register request{
      .range = {mappings.begin, mappings.end - mappings.begin}, .mode = UFFDIO_REGISTER_MODE_WP, .ioctls = 0};
  return ioctl(descriptor_, UFFDIO_REGISTER, &request) == 0;
}

// One thread may map an address before another's munmap of it has been told. The kernel refuses this call until then.
bool PageWatcher::is_settled() const {
  uffdio_writeprotect nothing{.range = {own_page_.begin, own_page_.end - own_page_.begin},
                              .mode = UFFDIO_WRITEPROTECT_MODE_DONTWAKE};
  return ioctl(descriptor_, UFFDIO_WRITEPROTECT, &nothing) == 0;
}

void PageWatcher::listen() {
  for (;;) {
    pollfd waiting{.fd = descriptor_, .events = POLLIN, .revents = 0};
    if (poll(&waiting, 1, -1) > 0 && (waiting.revents & POLLNVAL) != 0) pause();
    // Reading lets the program go on, so it must not ask before the change is noted.
    const std::scoped_lock lock(mutex_);
    uffd_msg message{};
    if (read(descriptor_, &message, sizeof message) != sizeof message) continue;
    const auto& [from, to, bytes] = message.arg.remap;
    const Span span = message.event == UFFD_EVENT_REMAP ? Span{from, from + bytes}
                                                        : Span{message.arg.remove.start, message.arg.remove.end};
    recent_[count_++ % recent_.size()] = {span, message.event != UFFD_EVENT_REMOVE};
  }
}

std::vector<PageWatcher::Change> PageWatcher::changes_since(std::uint64_t& seen) {
  std::vector<Change> found;
  for (;;) {
    Change next{{0, UINTPTR_MAX}, true};
    {
      const std::scoped_lock lock(mutex_);
      if (seen == count_) return found;
      if (count_ - seen > recent_.size()) {
        seen = count_;
      } else {
        next = recent_[seen++ % recent_.size()];
      }
    }
    found.push_back(next);
  }
}

Mappings mappings_around(Span span) {
  Mappings found{{span.begin, span.begin}, true};
  std::ifstream maps("/proc/self/maps");
  for (std::string line; found.span.end < span.end && std::getline(maps, line);) {
    Span one;
    char sharing = 0;
    std::uintmax_t inode = 0;
    if (std::sscanf(line.c_str(), "%" SCNxPTR "-%" SCNxPTR " %*3c%c %*s %*s %ju", &one.begin, &one.end, &sharing,
                    &inode) != 4 ||
        one.begin > found.span.end) {
      break;
    }
    if (one.end <= span.begin) continue;
    found.span = {std::min(found.span.begin, one.begin), one.end};
    found.private_and_anonymous = found.private_and_anonymous && sharing == 'p' && inode == 0;
  }
  return found.span.contains(span) ? found : Mappings{span, false};
}

}  // namespace fairlead::verbs
