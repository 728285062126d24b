#include "datatype/layout.h"

#include <algorithm>

#include "datatype/checked.h"

namespace fairlead {

Layout Layout::bytes(std::size_t size) {
  Layout run;
  run.size_ = size;
  run.extent_ = run.highest_ = checked::sum(size, 0);
  return run;
}

Layout Layout::vector(std::size_t count, std::size_t length, std::ptrdiff_t stride, const Layout& element) {
  if (count == 0 || length == 0 || element.size_ == 0) return {};
  const std::ptrdiff_t size = checked::product(count, checked::product(length, element.size_));
  const checked::Bounds bounds =
      checked::Bounds{element.lowest_, element.highest_}.repeated(length, element.extent_).repeated(count, stride);

  auto step = static_cast<std::uintptr_t>(stride);
  if (count == 1 || step == length * element.extent_) {
    count *= length;
    length = 1;
    step = element.extent_;
  }

  Layout result;
  const std::size_t block_bytes = length * element.size_;
  const bool blocks_are_runs = element.is_contiguous(length);
  if (count == 1) {
    result = element;
  } else if (length == 1 && element.continues_at(step)) {
    result = element;
    result.block_count_ *= count;
  } else if (!blocks_are_runs || step != block_bytes) {
    result.block_count_ = count;
    result.block_bytes_ = block_bytes;
    result.stride_ = step;
    result.depth_ = element.depth_ + 1;
    if (!blocks_are_runs) result.child_ = element.share();
  }
  result.size_ = size;
  result.first_offset_ = element.first_offset_;
  result.lowest_ = bounds.lowest;
  result.highest_ = bounds.highest;
  result.set_extent(size);
  return result;
}

Layout Layout::resized(std::ptrdiff_t extent) const {
  Layout result = *this;
  result.set_extent(extent);
  return result;
}

Layout Layout::shifted(std::ptrdiff_t displacement) const {
  Layout result = *this;
  if (size_ == 0) return result;
  result.lowest_ = checked::sum(lowest_, displacement);
  result.highest_ = checked::sum(highest_, displacement);
  result.first_offset_ += displacement;
  return result;
}

void Layout::set_extent(std::ptrdiff_t extent) {
  extent_ = extent;
  if (!is_run()) {
    contiguous_count_ = 0;
  } else {
    contiguous_count_ = size_ == 0 || extent == static_cast<std::ptrdiff_t>(size_) ? SIZE_MAX : 1;
  }
}

bool Layout::is_copy_of(const Layout& other) const {
  return size_ == other.size_ && extent_ == other.extent_ && first_offset_ == other.first_offset_ &&
         block_count_ == other.block_count_ && stride_ == other.stride_ && child_ == other.child_ &&
         displacements_ == other.displacements_ && entries_ == other.entries_;
}

std::size_t Layout::block_at(std::size_t offset) const {
  if (offset == 0) return 0;
  if (!entries_) return offset / block_bytes_;
  const Entry* first = entries_.get();
  const Entry* next = std::partition_point(first, first + block_count_ + 1,
                                           [offset](const Entry& entry) { return entry.start <= offset; });
  return next - first - 1;
}

template <typename Visit>
void Layout::visit_runs(std::uintptr_t first, std::size_t offset, std::size_t bytes, Visit& visit) const {
  if (is_contiguous(SIZE_MAX)) return visit(first + offset, bytes);
  first += offset / size_ * extent_;
  for (offset %= size_; bytes != 0; offset = 0, first += extent_) {
    const std::size_t end = offset + std::min(bytes, size_ - offset);
    bytes -= end - offset;
    if (is_run()) {
      visit(first + offset, end - offset);
      continue;
    }
    for (std::size_t index = block_at(offset); offset < end; ++index) {
      const Block part = block(index);
      const std::size_t length = std::min(end, part.start + part.bytes) - offset;
      if (part.child != nullptr) {
        part.child->visit_runs(first + part.displacement, offset - part.start, length, visit);
      } else {
        visit(first + part.displacement + (offset - part.start), length);
      }
      offset += length;
    }
  }
}

void Layout::for_each_run(std::size_t offset, std::size_t bytes,
                          const std::function<void(std::ptrdiff_t, std::size_t)>& visit) const {
  if (bytes == 0) return;
  std::uintptr_t run_start = 0;
  std::size_t run_length = 0;
  auto extend_or_visit = [&](std::uintptr_t start, std::size_t length) {
    if (start != run_start + run_length) {
      if (run_length != 0) visit(static_cast<std::ptrdiff_t>(run_start), run_length);
      run_start = start;
      run_length = 0;
    }
    run_length += length;
  };
  visit_runs(first_offset_, offset, bytes, extend_or_visit);
  visit(static_cast<std::ptrdiff_t>(run_start), run_length);
}

}  // namespace fairlead
