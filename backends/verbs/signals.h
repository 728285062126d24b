#pragma once

#include <pthread.h>

#include <csignal>

namespace fairlead::verbs {

/// Soft-iWARP writes to its socket from the calling thread, which gets SIGPIPE if the peer has gone. While this lives,
/// and if it is `needed`, that signal is swallowed.
class BrokenPipesIgnored {
 public:
  explicit BrokenPipesIgnored(bool needed) {
    if (!needed) return;
    const sigset_t pipe = only_pipe();
    sigset_t before;
    blocked_ = pthread_sigmask(SIG_BLOCK, &pipe, &before) == 0 && sigismember(&before, SIGPIPE) == 0;
  }
  BrokenPipesIgnored(const BrokenPipesIgnored&) = delete;
  BrokenPipesIgnored& operator=(const BrokenPipesIgnored&) = delete;
  ~BrokenPipesIgnored() {
    if (!blocked_) return;
    const sigset_t pipe = only_pipe();
    const timespec at_once{};
    sigtimedwait(&pipe, nullptr, &at_once);
    pthread_sigmask(SIG_UNBLOCK, &pipe, nullptr);
  }

 private:
  static sigset_t only_pipe() {
    sigset_t pipe;
    sigemptyset(&pipe);
    sigaddset(&pipe, SIGPIPE);
    return pipe;
  }

  bool blocked_ = false;
};

}  // namespace fairlead::verbs
