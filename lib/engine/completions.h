#pragma once

#include "engine/operation.h"
#include "engine/peer.h"

namespace fairlead {

/// Ends operations. Continuations wait their turn here, so that none runs in the middle of a protocol.
class Completions {
 public:
  void finish(Operation& operation) {
    operation.done = true;
    if (operation.continuation != nullptr) ready_.push_back(operation);
  }

  bool empty() const { return ready_.empty(); }

  void resume_all() {
    while (!ready_.empty()) {
      Operation& operation = ready_.front();
      ready_.pop_front();
      operation.continuation->resume(operation);
    }
  }

 private:
  OperationQueue ready_;
};

}  // namespace fairlead
