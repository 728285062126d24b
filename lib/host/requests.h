#pragma once

#include <cstdint>
#include <vector>

#include "base/pool.h"
#include "host/api.h"
#include "host/request.h"

namespace fairlead::host {

/// Fairlead's requests, and their handles in C and Fortran.
///
/// The host's handles are addresses that are multiples of 8. Fairlead's are 4 more than one, and placed so that the
/// host's Fortran binding, which reads a request's Fortran handle through its C handle, finds it where it looks.
class Requests {
 public:
  /// `quiet` is a communicator of Fairlead's own.
  explicit Requests(MPI_Comm quiet);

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

  Request& take(Request::Kind kind, Communicator& communicator) {
    Request& request = pool_.take();
    request.kind = kind;
    request.persistent = false;
    request.active = true;
    request.communicator = &communicator;
    return request;
  }

  MPI_Request handle_for(std::unique_ptr<Task> task, Communicator& communicator) {
    Request& request = take(Request::Kind::kTask, communicator);
    request.task = std::move(task);
    return handle_of(request);
  }

  [[gnu::always_inline]] void release(Request& request) {
    if (request.kind == Request::Kind::kSent) return;
    request.kind = Request::Kind::kUnused;
    request.task.reset();
    request.layout.reset();
    request.communicator.reset();
    pool_.give_back(request);
  }

  /// Releases a send or receive as soon as it is complete.
  void abandon(Request& request);

  MPI_Request sent() const { return handle_of(sent_); }
  MPI_Request null() const { return null_; }

 private:
  static constexpr MPI_Fint kFirstFortranHandle = 1 << 30;

  std::uintptr_t bias_ = 0;
  MPI_Request null_ = MPI_REQUEST_NULL;
  Pool<Request> pool_;
  Request sent_;
  std::vector<Request*> known_to_fortran_;
};

}  // namespace fairlead::host
