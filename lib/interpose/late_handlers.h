#pragma once

#ifdef FAIRLEAD_HOST_MPICH
#include "interpose/mpich/late_handlers.h"
#else
namespace fairlead::interpose {

/// Open MPI's error handlers may do as they like.
struct LateHandlers {
  static void prepare() {}
  static int conclude(int result) { return result; }
};

}  // namespace fairlead::interpose
#endif
