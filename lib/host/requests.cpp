#include "host/requests.h"

#include "base/error.h"

namespace fairlead::host {

Requests::Requests(MPI_Comm quiet) : RequestHandles(quiet) {
  sent_.kind = Request::Kind::kSent;
  sent_.active = true;
  sent_handle_ = handle_of(sent_);
}

void Requests::abandon(Request& request) {
  if (!request.active || request.is_complete()) return release(request);
  if (request.kind == Request::Kind::kTask) {
    std::erase_if(abandoned_tasks_, [](const std::unique_ptr<Task>& task) { return task->test(); });
    abandoned_tasks_.push_back(std::move(request.task));
    return release(request);
  }
  request.abandonment.home = this;
  request.abandonment.request = &request;
  Operation& operation = request.kind == Request::Kind::kSend ? static_cast<Operation&>(request.send) : request.receive;
  operation.continuation = &request.abandonment;
  request.kind = Request::Kind::kUnused;
}

void Request::Abandonment::resume(Operation& finished) {
  if (&finished == &request->receive && request->receive.truncated()) {
    warn("a message was too long for a receive whose request had been freed; the excess was dropped");
  }
  home->release(*request);
}

}  // namespace fairlead::host
