#include "datatype/array_layouts.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "datatype/checked.h"
#include "datatype/list_builder.h"

namespace fairlead {

Layout subarray_dimension(std::size_t size, std::size_t start, std::size_t length, const Layout& element) {
  if (start > size || length > size - start) {
    throw Error("a subarray of ", length, " elements from index ", start, " does not fit a dimension of ", size);
  }
  return Layout::repeat(length, element)
      .shifted(checked::product(start, element.extent()))
      .resized(checked::product(size, element.extent()));
}

Layout cyclic_dimension(std::size_t size, std::size_t block, std::size_t owner, std::size_t owners,
                        const Layout& element) {
  if (block == 0) throw Error("a distributed array has blocks of no elements");
  if (owner >= owners) throw Error("a dimension that is dealt to ", owners, " processes has no process ", owner);
  const auto bytes_to = [&element](std::size_t index) { return checked::product(index, element.extent()); };
  const std::size_t start = std::min<std::size_t>(size, checked::product(owner, block));
  const std::size_t period = checked::product(owners, block);
  std::size_t whole_blocks = (size - start) / period;
  std::size_t rest = (size - start) % period;
  if (rest >= block) {
    ++whole_blocks;
    rest = 0;
  }

  ListBuilder list(2);
  list.add(bytes_to(start), 1, Layout::vector(whole_blocks, block, whole_blocks > 1 ? bytes_to(period) : 0, element));
  list.add(bytes_to(size - rest), rest, element);
  return std::move(list).finish().resized(bytes_to(size));
}

}  // namespace fairlead
