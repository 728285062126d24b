#include "host/openmpi/request_handles.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "base/error.h"
#include "host/failure.h"

namespace fairlead::host {
namespace {

/// Where the host keeps the Fortran handle in a request. It depends on how the host was configured, so it is found
/// by looking.
std::size_t find_fortran_handle(MPI_Comm quiet) {
  constexpr std::size_t kSearched = 256;
  std::array<MPI_Request, 4> samples{};
  for (MPI_Request& sample : samples) {
    check(api.Recv_init(nullptr, 0, MPI_BYTE, 0, 0, quiet, &sample), "make a request");
  }
  std::size_t offset = 0;
  const auto holds_handle = [&offset](MPI_Request sample) {
    const MPI_Fint handle = api.Request_c2f(sample);
    return std::memcmp(reinterpret_cast<const std::byte*>(sample) + offset, &handle, sizeof handle) == 0;
  };
  while (offset < kSearched && !std::ranges::all_of(samples, holds_handle)) offset += sizeof(void*);
  if (offset == kSearched) fatal("this build of Open MPI has requests of an unknown form; set FAIRLEAD_DISABLE=1");
  for (MPI_Request& sample : samples) api.Request_free(&sample);
  return offset;
}

}  // namespace

RequestHandles::RequestHandles(MPI_Comm quiet) {
  static_assert(sizeof(MPI_Fint) == 4, "Fairlead needs an MPI whose Fortran INTEGER has 4 bytes");
  const auto address = [](const void* object) { return reinterpret_cast<std::uintptr_t>(object); };
  const Request sample{};
  static_assert(offsetof(RequestFace, handle) % 8 == 4);
  bias_ = address(&sample.face.handle) - address(&sample) - find_fortran_handle(quiet);
}

MPI_Fint RequestHandles::fortran_handle_of(Request& request) {
  if (request.face.handle == 0) {
    request.face.handle = kFirstFortranHandle + static_cast<MPI_Fint>(known_to_fortran_.size());
    known_to_fortran_.push_back(&request);
  }
  return request.face.handle;
}

Request* RequestHandles::behind_fortran(MPI_Fint handle) const {
  const auto index = static_cast<std::size_t>(handle - kFirstFortranHandle);
  return index < known_to_fortran_.size() ? known_to_fortran_[index] : nullptr;
}

}  // namespace fairlead::host
