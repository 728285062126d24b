#pragma once

#include <functional>
#include <thread>

namespace fairlead::host {

/// While it lives, SIGTERM first runs `last_work` on a thread of its own, and then ends the process as it would have.
/// The work gets three seconds. A program that handles or ignores the signal itself is left alone. One at a time.
class TerminationWatch {
 public:
  explicit TerminationWatch(std::function<void()> last_work);
  TerminationWatch(const TerminationWatch&) = delete;
  ~TerminationWatch();

 private:
  std::thread worker_;
};

}  // namespace fairlead::host
