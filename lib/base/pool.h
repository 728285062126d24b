#pragma once

#include <deque>
#include <vector>

namespace fairlead {

/// Recycles objects at fixed addresses, as they were left. It holds as many as were ever in use at once.
template <typename T>
class Pool {
 public:
  T& take() {
    if (spare_.empty()) return objects_.emplace_back();
    T& object = *spare_.back();
    spare_.pop_back();
    return object;
  }

  void give_back(T& object) { spare_.push_back(&object); }

 private:
  std::deque<T> objects_;
  std::vector<T*> spare_;
};

}  // namespace fairlead
