#pragma once

#include <algorithm>
#include <array>
#include <deque>
#include <span>
#include <utility>

#include "handles.h"

namespace fairlead::verbs {

/// A rail's completion queues. Many links share one, so that polling costs little, and none can overflow it.
class Completions {
  struct Queue {
    CompletionQueue queue;
    int free_seats;
    int vacated_seats = 0;  ///< Their links are gone, but may have left completions.
  };
  struct Vacate {
    void operator()(Queue* queue) const { ++queue->vacated_seats; }
  };

 public:
  static constexpr int kPerLink = 48;
  /// Room in `queue` for the completions of one link.
  using Seat = std::unique_ptr<Queue, Vacate>;

  /// Each peer takes two seats, and two more are for links that are being replaced. An adapter pins its queues, so one
  /// takes at most a sixteenth of `ulimit -l`.
  static constexpr int seats_per_queue(std::size_t ranks, std::size_t most_entries, std::size_t pinnable_bytes) {
    constexpr std::size_t kMost = 64, kEntryBytes = 64;
    const std::size_t entries = std::min(most_entries, pinnable_bytes / 16 / kEntryBytes);
    return static_cast<int>(std::clamp<std::size_t>(std::min(2 * ranks, entries / kPerLink), 1, kMost));
  }

  Completions(ibv_context& device, int seats) : device_(device), seats_(seats) {}

  Seat take_seat() {
    auto found = std::ranges::find_if(queues_, [](const Queue& queue) { return queue.free_seats > 0; });
    if (found == queues_.end()) {
      CompletionQueue queue(
          check(ibv_create_cq(&device_, seats_ * kPerLink, nullptr, nullptr, 0), "create a completion queue"));
      queues_.push_back({std::move(queue), seats_});
      found = queues_.end() - 1;
    }
    --found->free_seats;
    return Seat(&*found);
  }

  /// Takes a few from each queue. `handle` may take seats. Returns how many there were.
  int poll(const auto& handle) { return take(1, handle); }
  /// Takes all that were there when it was called.
  int drain(const auto& handle) { return take(seats_ * kPerLink / kAtOnce + 1, handle); }

 private:
  static constexpr int kAtOnce = 16;

  int take(int rounds, const auto& handle) {
    int taken = 0;
    for (std::size_t index = 0; index < queues_.size(); ++index) {  // NOLINT(modernize-loop-convert): it may grow.
      Queue& queue = queues_[index];
      for (int round = 0, count = kAtOnce; round < rounds && count == kAtOnce; ++round) {
        std::array<ibv_wc, kAtOnce> batch;
        count = std::max(0, ibv_poll_cq(queue.queue.get(), kAtOnce, batch.data()));
        if (count < kAtOnce) queue.free_seats += std::exchange(queue.vacated_seats, 0);
        for (const ibv_wc& completion : std::span(batch).first(count)) handle(completion);
        taken += count;
      }
    }
    return taken;
  }

  ibv_context& device_;
  const int seats_;
  std::deque<Queue> queues_;
};

}  // namespace fairlead::verbs
