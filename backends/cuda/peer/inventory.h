#pragma once

#include <map>
#include <optional>
#include <utility>

#include "cuda/context.h"
#include "cuda/peer/key.h"
#include "cuda/peer/nvml.h"
#include "topology/link_type.h"

namespace fairlead::cuda {

/// Where some GPU memory is, and a context that can copy it.
struct Place {
  Pointer pointer;
  Context context;
  Uuid gpu{};
};

/// How a peer's GPU on this node is joined to one of this process's. What nobody can tell is empty.
struct Pair {
  bool is_one_gpu = false;
  bool is_visible = false;  ///< The peer's, to this process.
  std::optional<bool> has_peer_access;
  std::optional<bool> has_nvlink;
  std::optional<bool> shares_pcie_switch;
};

/// Asks the driver and NVML, once for each question. It touches neither until it is shown GPU memory.
class Inventory {
 public:
  /// Throws Error unless the address is in GPU memory.
  Place place_of(const void* address);
  const Pair& pair(const Place& mine, const Uuid& theirs);
  const Domain& domain_of(const Place& place);
  /// The links to its switches, or else to the GPU that it has the most with. Nothing if it has none, or without NVML.
  std::optional<topology::LinkType> nvlink_of(const Place& place);

 private:
  Nvml& nvml();
  const Uuid& uuid_of(int ordinal);
  std::optional<int> ordinal_of(const Uuid& gpu);
  Context context_on(int ordinal);

  std::optional<Nvml> nvml_;
  std::map<int, Uuid> uuids_;
  std::map<int, std::optional<PrimaryContext>> primaries_;
  std::map<std::pair<int, Uuid>, Pair> pairs_;
  std::map<int, Domain> domains_;
};

}  // namespace fairlead::cuda
