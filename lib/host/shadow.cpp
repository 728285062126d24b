#include "host/shadow.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstdint>
#include <mutex>
#include <new>

#include "host/failure.h"
#include "host/runtime.h"

namespace fairlead::host {
namespace {

/// A user's operation may copy whole structs, of which the datatype lists only some fields.
std::ptrdiff_t padding_of(const Layout& layout) {
  constexpr std::ptrdiff_t kMoreThanFits = PTRDIFF_MAX / 4;  // And yet sums of it do not wrap.
  return std::clamp<std::ptrdiff_t>(layout.extent(), 0, kMoreThanFits) - (layout.highest() - layout.lowest());
}

}  // namespace

Shadow::Shadow(Runtime& runtime, const BlockList& blocks, const BufferUse& use, MPI_Comm comm)
    : runtime_(runtime), is_written_(use.access == BufferUse::Access::kWrites) {
  const std::lock_guard guard(runtime.lock);
  std::vector<LayoutRef> layouts;
  std::uintptr_t lowest = UINTPTR_MAX;
  std::uintptr_t highest = 0;
  std::ptrdiff_t padding = 0;
  for (const Block& block : blocks) {
    const Layout& layout = *layouts.emplace_back(&runtime.datatypes.layout_of(block.type, comm));
    if (layout.size() == 0) continue;
    std::ptrdiff_t bytes = 0;
    std::ptrdiff_t last = 0;
    if (__builtin_mul_overflow(layout.size(), block.count, &bytes) ||
        __builtin_mul_overflow(layout.extent(), block.count - 1, &last)) {
      fail(comm, MPI_ERR_COUNT, block.count, " elements of ", layout.size(), " bytes are more than memory can hold");
    }
    runtime.engine.classify(blocks_.emplace_back(Buffer::of(block.origin, block.count, layout)));
    const auto origin = reinterpret_cast<std::uintptr_t>(block.origin);
    lowest = std::min(lowest, origin + layout.lowest() + std::min<std::ptrdiff_t>(last, 0));
    highest = std::max(highest, origin + layout.highest() + std::max<std::ptrdiff_t>(last, 0));
    if (use.is_operand) padding = std::max(padding, padding_of(layout));
  }
  if (!blocks_.empty()) allocate(lowest - padding, highest + padding, comm);
  layouts_ = std::move(layouts);  // Last, as after a failure the members go without the lock.
}

Shadow::~Shadow() {
  const std::lock_guard guard(runtime_.lock);
  layouts_.clear();
}

void Shadow::allocate(std::uintptr_t lowest, std::uintptr_t highest, MPI_Comm comm) {
  constexpr std::size_t kMargin = 64;  // Addresses keep their alignment.
  // A datatype of absolute addresses may span terabytes, of which only the pages that it names are ever touched.
  constexpr std::size_t kMostOnHeap = std::size_t{16} << 20;
  const std::size_t bytes = highest - lowest + 3 * kMargin;
  if (bytes <= kMostOnHeap) {
    memory_ = {new std::byte[bytes], Release{0}};
  } else {
    void* mapped = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (mapped == MAP_FAILED) {
      fail(comm, MPI_ERR_NO_MEM, "the host MPI needs a copy of the device buffer, which spans ", highest - lowest,
           " bytes, and there is no room for one. Pass it in smaller parts.");
    }
    memory_ = {static_cast<std::byte*>(mapped), Release{bytes}};
  }
  const std::uintptr_t distance = reinterpret_cast<std::uintptr_t>(memory_.get()) + 2 * kMargin - lowest;
  shift_ = static_cast<std::ptrdiff_t>(distance / kMargin * kMargin);
}

void Shadow::Release::operator()(std::byte* memory) const {
  if (mapped_bytes == 0) {
    delete[] memory;
  } else {
    munmap(memory, mapped_bytes);
  }
}

Buffer Shadow::stand_in_for(const Buffer& block) const {
  return {displaced(block.base, shift_), block.bytes, block.layout};
}

void Shadow::fill() const {
  const std::lock_guard guard(runtime_.lock);
  for (const Buffer& block : blocks_) runtime_.copy(block, stand_in_for(block));
}

void Shadow::write_back() const {
  if (!is_written_) return;
  const std::lock_guard guard(runtime_.lock);
  for (const Buffer& block : blocks_) runtime_.copy(stand_in_for(block), block);
}

}  // namespace fairlead::host
