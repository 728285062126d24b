#pragma once

#include <cstddef>
#include <cstdint>

#include "datatype/buffer.h"
#include "interpose/own.h"

// Checks of the program's arguments, which turn them into the engine's terms. The lock is held.

namespace fairlead::interpose {

/// With a second return statement, the result would be copied, which stalls behind the last message's stores.
[[gnu::always_inline]] inline Buffer buffer_of(const void* data, std::int64_t count, MPI_Datatype type, MPI_Comm comm) {
  constexpr std::size_t kNullPage = 4096;
  if (count < 0) fail(comm, MPI_ERR_COUNT, "the count is ", count);
  if (host::kTakesNullTypeIfEmpty && count == 0 && type == MPI_DATATYPE_NULL) type = MPI_BYTE;
  const Layout& layout = runtime->datatypes.layout_of(type, comm);
  if (std::ptrdiff_t bytes = 0; __builtin_mul_overflow(layout.size(), count, &bytes)) {
    fail(comm, MPI_ERR_COUNT, count, " elements of ", layout.size(), " bytes are more than memory can hold");
  }
  Buffer buffer = Buffer::of(data, static_cast<std::size_t>(count), layout);
  // MPI_BOTTOM is a null pointer too, but its datatypes hold whole addresses.
  // MPI_IN_PLACE is 1 or -1.
  if (reinterpret_cast<std::uintptr_t>(data) + layout.first_offset() + 1 <= kNullPage && buffer.bytes != 0) {
    fail(comm, MPI_ERR_BUFFER,
         data == MPI_IN_PLACE ? "the buffer cannot be MPI_IN_PLACE" : "the buffer is a null pointer");
  }
  runtime->engine.classify(buffer);
  return buffer;
}

inline void check_rank(const Communicator& on, int rank, const char* role) {
  if (static_cast<unsigned>(rank) >= static_cast<unsigned>(on.size) && rank != MPI_PROC_NULL) {
    fail(on.errors.comm, MPI_ERR_RANK, "the ", role, " is ", rank, ", in a communicator of ", on.size, " ranks");
  }
}

inline void check_tag(const Communicator& on, int tag) {
  if (static_cast<unsigned>(tag) > static_cast<unsigned>(runtime->tag_limit)) {
    fail(on.errors.comm, MPI_ERR_TAG, "the tag is ", tag, ", not from 0 to ", runtime->tag_limit);
  }
}

[[gnu::always_inline]] inline Envelope envelope_to(const Communicator& on, int destination, int tag) {
  check_rank(on, destination, "destination");
  check_tag(on, tag);
  return on.envelope(on.index, tag);
}

[[gnu::always_inline]] inline Envelope pattern_from(const Communicator& on, int source, int tag) {
  if (source != MPI_ANY_SOURCE) check_rank(on, source, "source");
  if (tag != MPI_ANY_TAG) check_tag(on, tag);
  return on.envelope(source == MPI_ANY_SOURCE ? kAny : source, tag == MPI_ANY_TAG ? kAny : tag);
}

}  // namespace fairlead::interpose
