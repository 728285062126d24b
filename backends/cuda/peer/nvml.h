#pragma once

#include <optional>

#include "cuda/peer/key.h"

namespace fairlead::cuda {

/// The little of NVML's binary interface that is used, as toolkits often lack its header. An answer is empty if the
/// library is missing, or cannot see a GPU.
class Nvml {
 public:
  /// The library is never unloaded, as the program may be using it too.
  Nvml();
  Nvml(const Nvml&) = delete;
  Nvml& operator=(const Nvml&) = delete;
  ~Nvml();

  std::optional<bool> has_nvlink(const Uuid& one, const Uuid& other) const;
  std::optional<bool> shares_pcie_switch(const Uuid& one, const Uuid& other) const;
  Domain domain_of(const Uuid& gpu) const;
  /// The number of links to its switches, or else to the GPU that it has the most with.
  unsigned widest_nvlink(const Uuid& gpu) const;

 private:
  template <typename... Arguments>
  bool call(const char* name, Arguments... arguments) const;
  void* handle_of(const Uuid& gpu) const;

  void* library_;
  bool works_;
};

}  // namespace fairlead::cuda
