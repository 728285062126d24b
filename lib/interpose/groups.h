#pragma once

#include "interpose/own.h"

// Keeping track of communicators, windows and files while the host makes and uses them. The lock is not held.

namespace fairlead::interpose {

/// A barrier over the handle's group, if Fairlead knows it. Only then is the group sure to have the library.
void fence(host::AnyHandle handle);

enum class Descent : std::uint8_t {
  kDuplicate,
  kOneParent,
  kTwoParents,  ///< An intercommunicator, whose other group has a parent of its own.
};

/// Every member of `made` calls it, right after the host has made it. It may be null.
void adopt(MPI_Comm made, MPI_Comm parent, Descent descent = Descent::kOneParent);
/// The handle may have been that of something which another thread has freed, and not yet forgotten.
void disown(host::AnyHandle made);

/// A fence over `parent` that also agrees on an id for a window or file, for `adopt_object`.
std::uint64_t fence_with_id(MPI_Comm parent);
void adopt_object(host::AnyHandle made, MPI_Comm parent, std::uint64_t id);

}  // namespace fairlead::interpose
