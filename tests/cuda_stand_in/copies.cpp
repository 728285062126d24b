// Copies and memsets, as late as NVIDIA's "API synchronization behavior" allows.
#include <cstring>
#include <optional>

#include "regions.h"
#include "streams.h"

using namespace stand_in;

namespace {

/// The stream of an asynchronous call.
using Async = std::optional<CUstream>;

enum class Must { be_anything, be_host, be_known };

/// One end of a copy.
struct Side {
  CUdeviceptr address;
  Must must = Must::be_anything;
  std::size_t pitch = 0;
};

Side host(const void* pointer) { return {address_of(pointer), Must::be_host}; }
Side device(CUdeviceptr address) { return {address, Must::be_known}; }

/// The memory of a side, checked now and again when the operation runs, by when it may have been freed.
class Rows {
 public:
  Rows(const Side& side, std::size_t width, std::size_t height, bool is_written)
      : side_(side), bytes_(side.pitch * (height - 1) + width), is_written_(is_written), id_(id_now()) {
    require(height == 1 || side.pitch >= width);
    require(side.must != Must::be_host || !is_device_address(side.address));
    require(side.must != Must::be_known || id_ != 0);
    require_whole(side.address, bytes_, is_written, CUDA_ERROR_INVALID_VALUE);
  }

  void require_still_there() const {
    require(id_ == 0 || id_now() == id_, CUDA_ERROR_ILLEGAL_ADDRESS);
    require_whole(side_.address, bytes_, is_written_, CUDA_ERROR_ILLEGAL_ADDRESS);
  }

  char* row(std::size_t index) const { return back_door(side_.address) + index * side_.pitch; }
  const Region* region() const { return region_at(side_.address); }
  bool is_pageable() const { return id_ == 0; }
  bool is_on_device() const { return is_device_address(side_.address); }
  bool is_host() const { return is_pageable() || (!is_on_device() && region()->kind != Region::Kind::managed); }
  bool syncs() const {
    return (current_context()->flags & CU_CTX_SYNC_MEMOPS) != 0 || (!is_pageable() && region()->syncs_copies);
  }

 private:
  unsigned long long id_now() const { return region() != nullptr ? region()->id : 0; }

  Side side_;
  std::size_t bytes_;
  bool is_written_;
  unsigned long long id_;
};

const char* counter_for(const Rows& to, const Rows& from, const Context& context) {
  if (!from.is_on_device()) return to.is_on_device() ? "bytes_to_device" : "bytes_on_host";
  if (!to.is_on_device()) return "bytes_to_host";
  const Region& a = *to.region();
  const Region& b = *from.region();
  if (!a.storage->is_on_this_host() || !b.storage->is_on_this_host()) return "bytes_by_fabric";
  if (a.gpu == b.gpu) return "bytes_within_gpu";
  if (!a.is_usable_by(context) || !b.is_usable_by(context)) return "bytes_through_host";
  return machine().has_nvlink(a.gpu, b.gpu) ? "bytes_by_nvlink" : "bytes_by_pcie";
}

void start(const StreamPtr& stream, bool waits, std::function<void()> action) {
  const OperationPtr operation = enqueue(stream, std::move(action));
  if (!waits) return;
  finish(operation);
  stream->context->require_usable();
}

void copy(const Side& to_side, const Side& from_side, std::size_t width, std::size_t height, Async async) {
  current_context();
  const StreamPtr stream = stream_of(async.value_or(nullptr));
  if (width == 0 || height == 0) return;
  const Rows to(to_side, width, height, true);
  const Rows from(from_side, width, height, false);
  const bool is_late_upload = machine().late_uploads && from.is_pageable() && to.is_on_device();
  const bool may_return_early = (to.is_on_device() && from.is_on_device()) || is_late_upload;
  const bool waits = async ? to.is_host() && from.is_host() : !may_return_early || to.syncs() || from.syncs();
  if (async && (to.is_pageable() || from.is_pageable())) ++counter("pageable_async_copies");
  counter(counter_for(to, from, *stream->context)) += static_cast<long long>(width * height);

  std::string taken;  // The driver takes pageable memory before it returns.
  if (!waits && from.is_pageable()) {
    for (std::size_t row = 0; row < height; ++row) taken.append(from.row(row), width);
  }
  start(stream, waits, [=, taken = std::move(taken)] {
    count_or_fail("copy");
    to.require_still_there();
    if (taken.empty()) from.require_still_there();
    for (std::size_t row = 0; row < height; ++row) {
      std::memmove(to.row(row), taken.empty() ? from.row(row) : &taken[row * width], width);
    }
  });
}

CUresult copy_1d(const char* function, const Side& to, const Side& from, std::size_t bytes, Async async = {}) {
  return call(function, [&] { copy(to, from, bytes, 1, async); });
}

Side side_of(CUmemorytype type, const void* pointer, CUdeviceptr address, std::size_t offset, std::size_t pitch) {
  require(type == CU_MEMORYTYPE_HOST || type == CU_MEMORYTYPE_DEVICE || type == CU_MEMORYTYPE_UNIFIED);
  require(pitch <= 0x7FFFFFFF);
  Side side = type == CU_MEMORYTYPE_HOST     ? host(pointer)
              : type == CU_MEMORYTYPE_DEVICE ? device(address)
                                             : Side{address};
  side.address += offset;
  side.pitch = pitch;
  return side;
}

CUresult copy_2d(const char* function, const CUDA_MEMCPY2D* c, Async async = {}) {
  return call(function, [&] {
    require(c != nullptr);
    copy(side_of(c->dstMemoryType, c->dstHost, c->dstDevice, c->dstY * c->dstPitch + c->dstXInBytes, c->dstPitch),
         side_of(c->srcMemoryType, c->srcHost, c->srcDevice, c->srcY * c->srcPitch + c->srcXInBytes, c->srcPitch),
         c->WidthInBytes, c->Height, async);
  });
}

CUresult copy_peer(const char* function, CUdeviceptr to, CUcontext to_context, CUdeviceptr from, CUcontext from_context,
                   std::size_t bytes, Async async = {}) {
  return call(function, [&] {
    context_of(to_context);
    context_of(from_context);
    copy(device(to), device(from), bytes, 1, async);
  });
}

struct Pattern {
  unsigned value;
  std::size_t bytes;
};

CUresult fill(const char* function, CUdeviceptr address, std::size_t pitch, Pattern pattern, std::size_t count,
              std::size_t height, Async async = {}) {
  return call(function, [&] {
    current_context();
    const StreamPtr stream = stream_of(async.value_or(nullptr));
    if (count == 0 || height == 0) return;
    require(address % pattern.bytes == 0 && pitch % pattern.bytes == 0);
    const std::size_t width = count * pattern.bytes;
    const Rows to({address, Must::be_known, pitch}, width, height, true);
    start(stream, !async && (to.is_host() || to.syncs()), [=] {
      to.require_still_there();
      for (std::size_t row = 0; row < height; ++row) {
        char* first = to.row(row);
        std::memcpy(first, &pattern.value, pattern.bytes);
        for (std::size_t done = pattern.bytes; done < width; done *= 2) {
          std::memcpy(first + done, first, std::min(done, width - done));
        }
      }
    });
  });
}

}  // namespace

CUresult cuMemcpy(CUdeviceptr to, CUdeviceptr from, size_t bytes) { return copy_1d(__func__, {to}, {from}, bytes); }

CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
  return copy_1d(__func__, {to}, {from}, bytes, stream);
}

CUresult cuMemcpyHtoD(CUdeviceptr to, const void* from, size_t bytes) {
  return copy_1d(__func__, device(to), host(from), bytes);
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void* from, size_t bytes, CUstream stream) {
  return copy_1d(__func__, device(to), host(from), bytes, stream);
}

CUresult cuMemcpyDtoH(void* to, CUdeviceptr from, size_t bytes) {
  return copy_1d(__func__, host(to), device(from), bytes);
}

CUresult cuMemcpyDtoHAsync(void* to, CUdeviceptr from, size_t bytes, CUstream stream) {
  return copy_1d(__func__, host(to), device(from), bytes, stream);
}

CUresult cuMemcpyDtoD(CUdeviceptr to, CUdeviceptr from, size_t bytes) {
  return copy_1d(__func__, device(to), device(from), bytes);
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
  return copy_1d(__func__, device(to), device(from), bytes, stream);
}

CUresult cuMemcpyPeer(CUdeviceptr to, CUcontext to_context, CUdeviceptr from, CUcontext from_context, size_t bytes) {
  return copy_peer(__func__, to, to_context, from, from_context, bytes);
}

CUresult cuMemcpyPeerAsync(CUdeviceptr to, CUcontext to_context, CUdeviceptr from, CUcontext from_context, size_t bytes,
                           CUstream stream) {
  return copy_peer(__func__, to, to_context, from, from_context, bytes, stream);
}

CUresult cuMemcpy2D(const CUDA_MEMCPY2D* rows) { return copy_2d(__func__, rows); }

CUresult cuMemcpy2DAsync(const CUDA_MEMCPY2D* rows, CUstream stream) { return copy_2d(__func__, rows, stream); }

CUresult cuMemcpy2DUnaligned(const CUDA_MEMCPY2D* rows) { return copy_2d(__func__, rows); }

CUresult cuMemsetD8(CUdeviceptr to, unsigned char value, size_t count) {
  return fill(__func__, to, 0, {value, sizeof value}, count, 1);
}

CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t count, CUstream stream) {
  return fill(__func__, to, 0, {value, sizeof value}, count, 1, stream);
}

CUresult cuMemsetD2D8(CUdeviceptr to, size_t pitch, unsigned char value, size_t count, size_t height) {
  return fill(__func__, to, pitch, {value, sizeof value}, count, height);
}

CUresult cuMemsetD2D8Async(CUdeviceptr to, size_t pitch, unsigned char value, size_t count, size_t height,
                           CUstream stream) {
  return fill(__func__, to, pitch, {value, sizeof value}, count, height, stream);
}

CUresult cuMemsetD16(CUdeviceptr to, unsigned short value, size_t count) {
  return fill(__func__, to, 0, {value, sizeof value}, count, 1);
}

CUresult cuMemsetD16Async(CUdeviceptr to, unsigned short value, size_t count, CUstream stream) {
  return fill(__func__, to, 0, {value, sizeof value}, count, 1, stream);
}

CUresult cuMemsetD2D16(CUdeviceptr to, size_t pitch, unsigned short value, size_t count, size_t height) {
  return fill(__func__, to, pitch, {value, sizeof value}, count, height);
}

CUresult cuMemsetD2D16Async(CUdeviceptr to, size_t pitch, unsigned short value, size_t count, size_t height,
                            CUstream stream) {
  return fill(__func__, to, pitch, {value, sizeof value}, count, height, stream);
}

CUresult cuMemsetD32(CUdeviceptr to, unsigned value, size_t count) {
  return fill(__func__, to, 0, {value, sizeof value}, count, 1);
}

CUresult cuMemsetD32Async(CUdeviceptr to, unsigned value, size_t count, CUstream stream) {
  return fill(__func__, to, 0, {value, sizeof value}, count, 1, stream);
}

CUresult cuMemsetD2D32(CUdeviceptr to, size_t pitch, unsigned value, size_t count, size_t height) {
  return fill(__func__, to, pitch, {value, sizeof value}, count, height);
}

CUresult cuMemsetD2D32Async(CUdeviceptr to, size_t pitch, unsigned value, size_t count, size_t height,
                            CUstream stream) {
  return fill(__func__, to, pitch, {value, sizeof value}, count, height, stream);
}
