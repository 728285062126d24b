#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <thread>

#include "host/runtime.h"

namespace fairlead::host {

/// A thread that moves the engine while the program's threads are away in the host, and sleeps otherwise.
/// If the program has one thread in MPI, the lock is in force only while that is away.
class Deputy {
 public:
  explicit Deputy(Runtime& runtime);
  Deputy(const Deputy&) = delete;
  Deputy& operator=(const Deputy&) = delete;
  ~Deputy();

  /// A thread of the program goes into the host, and comes back. Such pairs may nest.
  void note_departure();
  void note_return();

  /// Between these it takes no turn, wherever the program is.
  void suspend();
  void resume() { --suspensions_; }

 private:
  void serve();
  /// Returns false once it is to end.
  bool await_departure(std::uint64_t seen);
  /// Returns whether anything moved.
  bool take_turn();

  Runtime& runtime_;
  std::atomic<int> away_ = 0;
  std::atomic<std::uint64_t> departures_ = 0;
  std::atomic<int> suspensions_ = 0;
  std::atomic<bool> working_ = false;
  std::atomic<bool> asleep_ = false;
  bool lent_lock_ = false;  ///< The lock is in force only for the deputy's sake.

  std::mutex mutex_;
  std::condition_variable alarm_;
  bool dismissed_ = false;
  std::thread thread_;
};

}  // namespace fairlead::host
