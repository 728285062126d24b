#pragma once

#include <cstddef>

#include "datatype/layout.h"

// Parts of arrays of several dimensions. Apply one function for each dimension, starting with the one whose index
// varies fastest, and give its result to the next as the element. A result's extent is that of the whole dimension.

namespace fairlead {

/// `length` elements from `start` on, in a dimension of `size`.
Layout subarray_dimension(std::size_t size, std::size_t start, std::size_t length, const Layout& element);

/// What `owner` gets when a dimension of `size` is dealt to `owners`, `block` elements at a time.
Layout cyclic_dimension(std::size_t size, std::size_t block, std::size_t owner, std::size_t owners,
                        const Layout& element);

}  // namespace fairlead
