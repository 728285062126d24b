#include "datatype/list_builder.h"

#include <algorithm>
#include <boost/smart_ptr/make_shared_array.hpp>
#include <utility>

#include "datatype/checked.h"

namespace fairlead {

ListBuilder::ListBuilder(std::size_t capacity) { reserve(capacity); }

void ListBuilder::reserve(std::size_t capacity) {
  checked::product(checked::sum(capacity, 1), sizeof(Entry));
  auto larger = boost::make_shared_noinit<Entry[]>(capacity + 1);
  std::move(entries_.get(), entries_.get() + count_, larger.get());
  entries_ = std::move(larger);
  capacity_ = capacity;
}

void ListBuilder::add(std::ptrdiff_t displacement, std::size_t length, const Layout& element) {
  if (length == 0 || element.size() == 0) return;
  const std::size_t start = result_.size_;
  const std::size_t end = checked::sum(start, checked::product(length, element.size()));
  const checked::Bounds bounds =
      checked::Bounds{element.lowest(), element.highest()}.shifted(displacement).repeated(length, element.extent());
  const std::ptrdiff_t first = displacement + element.first_offset();
  if (count_ == 0) result_.first_offset_ = result_.lowest_ = result_.highest_ = first;
  result_.lowest_ = std::min(result_.lowest_, bounds.lowest);
  result_.highest_ = std::max(result_.highest_, bounds.highest);

  // Some programs grow a struct by wrapping it in another for each field. Splicing keeps that shallow.
  constexpr unsigned kDepthToSplice = 32;
  const std::uintptr_t from_first = static_cast<std::uintptr_t>(first) - result_.first_offset_;
  if (element.is_contiguous(length)) {
    append({from_first, start, nullptr}, end);
  } else if (length == 1 && element.entries_ && element.depth() >= kDepthToSplice) {
    for (std::size_t i = 0; i < element.block_count_; ++i) {
      const Layout::Block block = element.block(i);
      append({from_first + block.displacement, start + block.start, block.child}, start + block.start + block.bytes);
    }
  } else {
    if (!last_child_ || !last_child_->is_copy_of(element)) last_child_ = element.share();
    append({from_first, start, last_child_}, end);
  }
}

void ListBuilder::append(Entry entry, std::size_t end) {
  const Entry* last = count_ == 0 ? nullptr : entries_.get() + count_ - 1;
  const bool extends_run = last != nullptr && !last->child && !entry.child &&
                           entry.displacement == last->displacement + (entry.start - last->start);
  if (!extends_run) {
    if (count_ == capacity_) reserve(2 * capacity_ + 1);
    entries_.get()[count_++] = std::move(entry);
  }
  entries_.get()[count_].start = result_.size_ = end;
}

Layout ListBuilder::finish() && {
  const Entry* entries = entries_.get();
  if (count_ == 1 && entries->child) {
    Layout only = Layout::repeat(result_.size_ / entries->child->size(), *entries->child);
    only.first_offset_ = result_.first_offset_;
    only.lowest_ = result_.lowest_;
    only.highest_ = result_.highest_;
    return only;
  }
  if (count_ > 1) {
    for (std::size_t i = 0; i < count_; ++i) {
      result_.depth_ = std::max(result_.depth_, 1 + (entries[i].child ? entries[i].child->depth() : 0));
    }
    if (const std::size_t block_bytes = common_block_bytes(); block_bytes != 0) {
      store_equal_blocks(block_bytes);
    } else {
      result_.block_count_ = count_;
      result_.entries_ = std::move(entries_);
    }
  }
  result_.set_extent(static_cast<std::ptrdiff_t>(result_.size_));
  return std::move(result_);
}

// Equal blocks pack fastest, so a few runs that merged with their neighbours are worth cutting up again. Returns 0 if
// no size suits.
std::size_t ListBuilder::common_block_bytes() const {
  const Entry* entries = entries_.get();
  std::size_t least = SIZE_MAX;
  for (std::size_t i = 0; i < count_; ++i) {
    if (entries[i].child != entries->child) return 0;
    least = std::min(least, bytes_of(i));
  }
  if (result_.size_ == least * count_) return least;

  constexpr std::size_t kMostBytesToCut = 32;
  constexpr std::size_t kFewestBlocksToCut = 16;
  if (entries->child || least > kMostBytesToCut || count_ < kFewestBlocksToCut || result_.size_ > 3 * least * count_) {
    return 0;
  }
  for (std::size_t i = 0; i < count_; ++i) {
    if (bytes_of(i) % least != 0) return 0;
  }
  return least;
}

void ListBuilder::store_equal_blocks(std::size_t block_bytes) {
  const Entry* entries = entries_.get();
  result_.block_count_ = result_.size_ / block_bytes;
  result_.block_bytes_ = block_bytes;
  result_.child_ = entries->child;
  if (find_stride()) return;

  auto displacements = boost::make_shared_noinit<std::uintptr_t[]>(result_.block_count_);
  std::uintptr_t* next = displacements.get();
  for (std::size_t i = 0; i < count_; ++i) {
    for (std::size_t at = 0; at < bytes_of(i); at += block_bytes) *next++ = entries[i].displacement + at;
  }
  result_.displacements_ = std::move(displacements);
}

bool ListBuilder::find_stride() {
  if (result_.block_count_ != count_) return false;
  const Entry* entries = entries_.get();
  const std::uintptr_t stride = entries[1].displacement;
  for (std::size_t i = 2; i < count_; ++i) {
    if (entries[i].displacement != i * stride) return false;
  }
  result_.stride_ = stride;
  return true;
}

}  // namespace fairlead
