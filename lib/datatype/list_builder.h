#pragma once

#include <cstddef>

#include "datatype/layout.h"

namespace fairlead {

/// Builds the layout of an indexed or struct type, block by block. It throws as Layout's builders do.
class ListBuilder {
 public:
  /// Makes room for `capacity` blocks; more cost another allocation.
  explicit ListBuilder(std::size_t capacity);

  /// Appends `length` elements, the first with its origin at `displacement`.
  void add(std::ptrdiff_t displacement, std::size_t length, const Layout& element);

  Layout finish() &&;

 private:
  using Entry = Layout::Entry;

  std::size_t bytes_of(std::size_t index) const {
    return entries_.get()[index + 1].start - entries_.get()[index].start;
  }
  void reserve(std::size_t capacity);
  void append(Entry entry, std::size_t end);
  std::size_t common_block_bytes() const;
  void store_equal_blocks(std::size_t block_bytes);
  bool find_stride();

  std::size_t capacity_ = 0;
  std::size_t count_ = 0;
  boost::shared_ptr<Entry[]> entries_;
  LayoutRef last_child_;
  Layout result_;
};

}  // namespace fairlead
