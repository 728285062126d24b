#pragma once

#include <cstdint>
#include <memory>

#include "datatype/layout.h"
#include "engine/arrival.h"
#include "engine/operation.h"
#include "host/communicators.h"

namespace fairlead::host {

class Requests;

enum class SendMode : std::uint8_t { kStandard, kSynchronous, kBuffered };

/// A nonblocking operation of several steps.
class Task {
 public:
  virtual ~Task() = default;
  /// Whether it has ended. It may be asked again after that.
  virtual bool test() = 0;
  /// Whether it lost data that did not fit a buffer.
  virtual bool truncated() const { return false; }
  /// Whether the program may free or cancel its request.
  virtual bool is_collective() const { return true; }
  /// The receive that its status describes, if any.
  virtual const Receive* receive() const { return nullptr; }
};

/// What one of Fairlead's MPI_Request or MPI_Message handles stands for.
struct Request {
  enum class Kind : std::uint8_t {
    kUnused,
    kSent,  ///< The one request that stands for every send that ended within its call.
    kSend,
    kReceive,
    kTask,
    kMessage,
  };

  bool is_complete() const {
    if (kind == Kind::kReceive) return receive.done;
    return kind == Kind::kSend ? send.done : kind == Kind::kSent || task->test();
  }

  RequestFace face;
  Kind kind = Kind::kUnused;
  bool persistent = false;
  bool active = false;
  SendMode mode = SendMode::kStandard;
  int partner = 0;  ///< As the program named it.
  CommunicatorRef communicator;
  LayoutRef layout;
  std::unique_ptr<Task> task;
  Arrival* message = nullptr;

  /// Sets a request free whose handle the program has given up.
  struct Abandonment final : Continuation {
    void resume(Operation& finished) override;
    Requests* home = nullptr;
    Request* request = nullptr;
  } abandonment;

  Receive receive;
  Send send;
};

}  // namespace fairlead::host
