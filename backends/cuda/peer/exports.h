#pragma once

#include <cstddef>
#include <list>

#include "cuda/peer/inventory.h"
#include "cuda/peer/key.h"

namespace fairlead::cuda {

/// The handles of the allocations that were sent from most recently. Nobody says when one is freed, so it looks.
class Exports {
 public:
  static constexpr std::size_t kMost = 128;

  /// Fabric handles serve everywhere; IPC handles only within a node.
  explicit Exports(bool takes_ipc) : takes_ipc_(takes_ipc) {}

  /// The allocation around `address`. It may have no handle.
  const Allocation& find(const Place& place, const void* address);
  IdSet live() const;

 private:
  Allocation describe(const Place& place, const void* address) const;

  bool takes_ipc_;
  std::list<Allocation> allocations_;  ///< The latest first.
  std::size_t turn_ = 0;
};

}  // namespace fairlead::cuda
