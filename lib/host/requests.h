#pragma once

#include <memory>
#include <vector>

#include "base/pool.h"
#include "host/api.h"
#include "host/request.h"

#ifdef FAIRLEAD_HOST_MPICH
#include "host/mpich/request_handles.h"
#else
#include "host/openmpi/request_handles.h"
#endif

namespace fairlead::host {

/// Fairlead's requests.
class Requests : public RequestHandles {
 public:
  /// `quiet` is a communicator of Fairlead's own.
  explicit Requests(MPI_Comm quiet);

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

  /// Releases a request, and keeps what its operation needs until that is complete.
  void abandon(Request& request);

  MPI_Request sent() const { return sent_handle_; }
  MPI_Request null() const { return null_; }

 private:
  MPI_Request null_ = MPI_REQUEST_NULL;
  Pool<Request> pool_;
  Request sent_;
  MPI_Request sent_handle_{};
  std::vector<std::unique_ptr<Task>> abandoned_tasks_;
};

}  // namespace fairlead::host
