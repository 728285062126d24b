#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <vector>

#include "engine/pipe.h"
#include "support/dice.h"

namespace fairlead::test {

/// The pipes of a job within one process, with MPI's matching and ordering. Each rank may have its own thread.
/// A send's buffer is read as late as MPI allows. What MPI forbids ends the job.
class FakeHost {
 public:
  static constexpr std::size_t kEagerLimit = 64 << 10;  ///< Larger sends finish only once they have matched.

  /// A ticket fails up to `max_delay` more tests than it has to.
  explicit FakeHost(int ranks, std::uint64_t seed = 1, unsigned max_delay = 2);
  ~FakeHost();

  Pipe& pipe(int rank);

  struct Usage {
    std::size_t tickets = 0;           ///< Not yet ended.
    std::size_t unexpected_bytes = 0;  ///< Sent to this rank, and matched by no receive.
    std::size_t tests = 0;             ///< So far.
  };
  Usage usage(int rank) const;

 private:
  class Endpoint;

  mutable std::mutex mutex_;
  Dice dice_;
  unsigned max_delay_;
  std::vector<std::unique_ptr<Endpoint>> endpoints_;
};

}  // namespace fairlead::test
