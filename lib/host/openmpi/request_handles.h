#pragma once

#include <cstdint>
#include <vector>

#include "host/request.h"

namespace fairlead::host {

/// The handles of Fairlead's requests and messages, in C and Fortran.
///
/// The host's handles are addresses that are multiples of 8. Fairlead's are 4 more than one, and placed so that the
/// host's Fortran binding finds a request's face where it looks.
class RequestHandles {
 public:
  /// `quiet` is a communicator of Fairlead's own.
  explicit RequestHandles(MPI_Comm quiet);

  static bool is_ours(const void* handle) { return (reinterpret_cast<std::uintptr_t>(handle) & 4) != 0; }
  static bool is_ours(MPI_Fint handle) { return handle >= kFirstFortranHandle; }

  template <typename Handle = MPI_Request>
  Handle handle_of(const Request& request) const {
    return reinterpret_cast<Handle>(reinterpret_cast<std::uintptr_t>(&request) + bias_);
  }
  Request& behind(const void* handle) const {
    return *reinterpret_cast<Request*>(reinterpret_cast<std::uintptr_t>(handle) - bias_);
  }

  MPI_Fint fortran_handle_of(Request& request);
  /// Null if there is no such handle.
  Request* behind_fortran(MPI_Fint handle) const;

 private:
  static constexpr MPI_Fint kFirstFortranHandle = 1 << 30;

  std::uintptr_t bias_ = 0;
  std::vector<Request*> known_to_fortran_;
};

}  // namespace fairlead::host
