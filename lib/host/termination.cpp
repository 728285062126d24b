#include "host/termination.h"

#include <poll.h>
#include <semaphore.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <exception>

#include "base/error.h"
#include "base/signals_blocked.h"

namespace fairlead::host {
namespace {

constexpr int kPatienceMilliseconds = 3000;

sem_t wake_up;
pid_t watched_process = 0;
std::atomic<bool> is_signalled = false;
std::atomic<bool> has_worked = false;

auto term_handler() {
  struct sigaction action {};
  sigaction(SIGTERM, nullptr, &action);
  return action.sa_handler;
}

// The signal may have stopped this thread within malloc or the like. So the work is another thread's, and has a limit.
void on_term(int) {
  // A handler of the program's has replaced this one and calls it in turn. The program decides when to end.
  if (term_handler() != on_term) return;
  if (getpid() == watched_process) {
    is_signalled = true;
    sem_post(&wake_up);
    for (int waited = 0; !has_worked && waited < kPatienceMilliseconds; ++waited) poll(nullptr, 0, 1);
  }
  std::signal(SIGTERM, SIG_DFL);
  std::raise(SIGTERM);
}

void work_when_woken(const std::function<void()>& work) {
  while (sem_wait(&wake_up) != 0) {
  }
  try {
    if (is_signalled) work();
  } catch (const std::exception& error) {
    warn(concat("after SIGTERM: ", error.what()));
  }
  has_worked = true;
}

}  // namespace

TerminationWatch::TerminationWatch(std::function<void()> last_work) {
  if (term_handler() != SIG_DFL) return;
  sem_init(&wake_up, 0, 0);
  watched_process = getpid();
  const SignalsBlocked blocked;
  try {
    worker_ = std::thread(work_when_woken, std::move(last_work));
    std::signal(SIGTERM, on_term);
  } catch (const std::exception& error) {
    warn(concat("SIGTERM will leave no report, for lack of a thread: ", error.what()));
  }
}

TerminationWatch::~TerminationWatch() {
  if (!worker_.joinable()) return;
  if (term_handler() == on_term) std::signal(SIGTERM, SIG_DFL);
  sem_post(&wake_up);
  worker_.join();
}

}  // namespace fairlead::host
