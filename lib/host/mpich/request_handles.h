#pragma once

#include <cstdint>
#include <vector>

#include "base/error.h"
#include "host/request.h"

namespace fairlead::host {

/// The handles of Fairlead's requests and messages, which are the same in C and Fortran.
///
/// The top six bits of the host's say where an object is stored and what it is. Fairlead's have a pair that no request
/// has, and a number below that.
class RequestHandles {
 public:
  explicit RequestHandles(MPI_Comm /*quiet*/) {}

  static bool is_ours(int handle) { return (handle & ~kNumberMask) == kMark; }

  template <typename Handle = MPI_Request>
  Handle handle_of(Request& request) {
    return request.face.handle != 0 ? request.face.handle : number(request);
  }
  Request& behind(int handle) {
    const auto number = static_cast<std::size_t>(handle & kNumberMask);
    return number < numbered_.size() ? *numbered_[number] : unused_;
  }

 private:
  static constexpr int kMark = 0x3c000000;
  static constexpr int kNumberMask = (1 << 26) - 1;

  [[gnu::noinline]] int number(Request& request) {
    if (numbered_.size() > kNumberMask) fatal(concat("a rank can have at most ", kNumberMask + 1, " requests at once"));
    numbered_.push_back(&request);
    return request.face.handle = kMark | static_cast<int>(numbered_.size() - 1);
  }

  std::vector<Request*> numbered_;
  Request unused_;  ///< For a handle that was never given out.
};

}  // namespace fairlead::host
