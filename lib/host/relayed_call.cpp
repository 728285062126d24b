#include "host/relayed_call.h"

#include <algorithm>
#include <mutex>
#include <utility>

#include "host/runtime.h"

namespace fairlead::host {
namespace {

// The host is asked, and not the cache of layouts: most buffers are not on a device, and most datatypes here are new.
bool is_on_device(const Block& block) {
  MPI_Count lowest = 0;
  MPI_Count span = 0;
  api.Type_get_true_extent_x(block.type, &lowest, &span);
  Buffer first = Buffer::of(displaced(block.origin, lowest), span > 0 ? 1 : 0);
  const std::lock_guard guard(runtime->lock);
  runtime->engine.classify(first);
  return runtime->engine.copier().is_out_of_reach(first);
}

/// Programs pack many small things into one large buffer, which must not be copied whole for each.
void cut_to_payload(BlockList& packed, const BlockList& unpacked) {
  MPI_Count size = 0;
  if (!unpacked.empty()) api.Type_size_x(unpacked.front().type, &size);
  if (size <= 0) return packed.clear();
  if (!packed.empty())
    packed.front().count = std::min<std::size_t>(packed.front().count, size * unpacked.front().count);
}

}  // namespace

void RelayedCall::substitute(std::span<const BufferUse> uses) {
  MPI_Comm comm = at<MPI_Comm>(owner_.comm);
  for (const BufferUse& use : uses) {
    BlockList blocks = blocks_of(use, signature_, arguments_, comm);
    if (std::ranges::none_of(blocks, is_on_device)) continue;
    if (treatment_ == Treatment::kRefused) {
      fail(comm, MPI_ERR_BUFFER, "argument ", use.data + 1,
           " is in device memory, which the host MPI cannot use in this call. Pass host or managed memory.");
    }
    if (use.form == BufferUse::Form::kPacked)
      cut_to_payload(blocks, blocks_of(uses.front(), signature_, arguments_, comm));
    const Shadow& shadow = *shadows_.emplace_back(std::make_unique<Shadow>(*runtime, blocks, use, comm));
    shadow.fill();  // For a persistent call too: MPICH 4.0 reads some send buffers when it is set up.
    arguments_[use.data] += shadow.shift();
  }
}

void RelayedCall::conclude(int result) {
  if (shadows_.empty()) return;
  const bool makes_request = signature_.back() == role_of<MPI_Request*>();
  const MPI_Request* request = makes_request ? handle_from<MPI_Request*>(arguments_.back()) : nullptr;
  if (request == nullptr && treatment_ == Treatment::kStaged) {
    for (const auto& shadow : shadows_) shadow->write_back();  // Even after an error, such as a truncation.
  } else if (result == MPI_SUCCESS && request != nullptr) {
    using enum ShadowedCalls::Kind;
    const auto once = signature_.front() == Role::kFile ? kOnFile : kPlain;
    runtime->shadowed.add(*request, std::move(shadows_), treatment_ == Treatment::kPersistent ? kPersistent : once);
  } else if (result == MPI_SUCCESS) {
    runtime->shadowed.add(file(), std::move(shadows_));
  }
}

int RelayedCall::raise(const char* function, Failure failure) const {
  if (failure.target.comm == MPI_COMM_NULL) failure.target.comm = {};
  failure.file = file();
  failure.window = at<MPI_Win>(owner_.window);
  if (failure.window == MPI_WIN_NULL) failure.window = {};
  return host::raise(function, failure);
}

}  // namespace fairlead::host
