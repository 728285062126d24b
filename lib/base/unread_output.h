#pragma once

#include <poll.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include "base/clock.h"

namespace fairlead {

/// Waits until what was written to a pipe has been read, and returns false if that takes too long. Any other file has
/// nothing to wait for.
inline bool wait_until_read(int descriptor, Seconds patience) {
  if (struct stat file{}; fstat(descriptor, &file) != 0 || !S_ISFIFO(file.st_mode)) return true;
  const Clock::time_point start = Clock::now();
  for (int unread = 0; ioctl(descriptor, FIONREAD, &unread) == 0 && unread > 0; poll(nullptr, 0, 1)) {
    if (since(start) >= patience) return false;
  }
  return true;
}

}  // namespace fairlead
