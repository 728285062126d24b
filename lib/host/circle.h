#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <type_traits>
#include <vector>

#include "base/clock.h"
#include "host/api.h"

namespace fairlead::host {

/// A communicator of Fairlead's own in the host, for starting and ending a job. Its calls are collective, and block
/// without moving the engine. A failure ends the job.
class Circle {
 public:
  /// Of all ranks. Ends the job if some have not joined within `patience`: they run without the library.
  static Circle call_roll(Seconds patience);
  Circle on_this_node() const;
  static Circle alone();

  Circle(Circle&& other) noexcept;
  Circle& operator=(Circle&&) = delete;
  ~Circle();

  MPI_Comm comm() const { return comm_; }
  int rank() const { return rank_; }
  int size() const { return size_; }

  /// For a string or a vector: gives every rank the root's.
  template <typename Container>
  void broadcast(Container& items, int root = 0) const {
    std::size_t count = items.size();
    broadcast_bytes(&count, sizeof count, root);
    items.resize(count);
    broadcast_bytes(items.data(), count * sizeof(typename Container::value_type), root);
  }

  template <typename T>
  T roots(T value) const {
    broadcast_bytes(&value, sizeof value, 0);
    return value;
  }

  template <typename T>
  std::vector<T> everyones(const T& mine) const {
    static_assert(std::is_trivially_copyable_v<T>);
    std::vector<T> all(size_);
    allgather_bytes(&mine, sizeof mine, all.data());
    return all;
  }

  /// Empty on all ranks but 0.
  std::vector<std::string> gather(const std::string& mine) const;
  void barrier() const;
  int minimum(int mine) const;
  bool any(bool mine) const { return minimum(mine ? 0 : 1) == 0; }

  /// A warning that several ranks have is given by the first of them.
  void warn_once(std::vector<std::string> warnings) const;

  /// Returns only if no rank has a problem. Otherwise the first of them states it, and ends the job.
  void stop_on(const std::optional<std::string>& problem) const;

 private:
  explicit Circle(MPI_Comm comm);
  void broadcast_bytes(void* data, std::size_t bytes, int root) const;
  void allgather_bytes(const void* mine, std::size_t bytes, void* all) const;

  MPI_Comm comm_;
  bool frees_comm_ = true;
  int rank_ = 0;
  int size_ = 0;
};

}  // namespace fairlead::host
