#pragma once

#include <atomic>

namespace fairlead::interpose {

/// With MPI_THREAD_MULTIPLE, MPICH calls an error handler under a lock, so that the handler can neither call MPI nor
/// throw. While one of these lives, the program's handlers are noted instead, for `conclude` to call.
class LateHandlers {
 public:
  LateHandlers() : is_counted_(any_made.load(std::memory_order_relaxed)) {
    if (is_counted_) ++depth;
  }
  LateHandlers(const LateHandlers&) = delete;
  LateHandlers& operator=(const LateHandlers&) = delete;
  ~LateHandlers() {
    if (is_counted_) --depth;
  }

  /// Takes the result of the MPI call, and returns it.
  int conclude(int result) {
    if (is_counted_) call_noted();
    return result;
  }

  /// Having called a handler of the program's, a newer MPICH returns success. From now on, the functions in `api`
  /// return the error instead.
  static void prepare();

  static inline constinit std::atomic<bool> any_made = false;
  [[gnu::tls_model("initial-exec")]] static inline constinit thread_local int depth = 0;

 private:
  void call_noted();

  bool is_counted_;
};

}  // namespace fairlead::interpose
