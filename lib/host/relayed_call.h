#pragma once

#include <cstdint>
#include <span>

#include "host/buffer_use.h"
#include "host/failure.h"
#include "host/shadow.h"
#include "host/signature.h"

namespace fairlead::host {

/// The classes of buffers.def.
enum class Treatment : std::uint8_t { kStaged, kPersistent, kSplit, kRefused };

/// One call of a function in buffers.def, on its way to the host.
class RelayedCall {
 public:
  RelayedCall(Treatment treatment, Signature signature, Owner owner, std::span<Argument> arguments)
      : treatment_(treatment), signature_(signature), owner_(owner), arguments_(arguments) {}

  /// Puts shadows in place of the arguments that are in device memory. Throws Failure.
  void substitute(std::span<const BufferUse> uses);
  /// Once the host has returned.
  void conclude(int result);
  /// Calls the handler of the call's file, window or communicator.
  int raise(const char* function, Failure failure) const;

 private:
  /// Zero for no place.
  template <typename Handle>
  Handle at(int place) const {
    return place == BufferUse::kNone ? Handle{} : handle_from<Handle>(arguments_[place]);
  }
  MPI_File file() const { return at<MPI_File>(signature_.front() == Role::kFile ? 0 : BufferUse::kNone); }

  Treatment treatment_;
  Signature signature_;
  Owner owner_;
  std::span<Argument> arguments_;
  Shadows shadows_;
};

}  // namespace fairlead::host
