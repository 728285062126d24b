#pragma once

#include <cstddef>
#include <map>

#include "host/api.h"

namespace fairlead::host {

/// Keeps operations or datatypes alive in the host while a user's reduction may still be called with them, although
/// the program has freed them.
template <typename Handle, auto kFree>
class HeldHandles {
 public:
  class Hold {
   public:
    Hold(HeldHandles& all, Handle handle) : all_(all), handle_(handle) { ++all.held_[handle].holders; }
    Hold(const Hold&) = delete;
    Hold& operator=(const Hold&) = delete;
    ~Hold() {
      if (--all_.held_[handle_].holders != 0) return;
      for (std::size_t frees = all_.held_.extract(handle_).mapped().frees; frees != 0; --frees) {
        Handle handle = handle_;
        (api.*kFree)(&handle);
      }
    }

   private:
    HeldHandles& all_;
    Handle handle_;
  };

  bool is_held(Handle handle) const { return held_.contains(handle); }
  /// Has a held handle freed when it no longer is.
  void free_later(Handle handle) { ++held_[handle].frees; }

 private:
  struct Use {
    std::size_t holders = 0;
    std::size_t frees = 0;
  };
  std::map<Handle, Use> held_;
};

using HeldOperations = HeldHandles<MPI_Op, &Api::Op_free>;
using HeldDatatypes = HeldHandles<MPI_Datatype, &Api::Type_free>;

}  // namespace fairlead::host
