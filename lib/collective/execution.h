#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include "base/pool.h"
#include "collective/schedule.h"
#include "engine/engine.h"

namespace fairlead::collective {

/// A collective call under way. The caller keeps it in place, and makes the engine progress, until it is done.
struct Run {
  bool done = false;
  bool truncated = false;  ///< Some data did not fit its buffer, and the excess was dropped.
};

/// Runs one schedule at a time, whose peers are world ranks, and then returns to its pool.
class Execution final : Continuation {
 public:
  void start(Engine& engine, Pool<Execution>& home, Run& run, Schedule schedule, Envelope envelope, Buffer output);

 private:
  void resume(Operation& finished) override;
  void advance();

  Engine* engine_ = nullptr;
  Pool<Execution>* home_ = nullptr;
  Run* run_ = nullptr;
  Schedule schedule_;
  Envelope envelope_;
  Buffer output_;
  LayoutRef layout_;
  std::size_t next_ = 0;
  std::size_t pending_ = 0;
  std::size_t receiving_ = 0;
  std::vector<Send> sends_;
  std::vector<Receive> receives_;
};

}  // namespace fairlead::collective
