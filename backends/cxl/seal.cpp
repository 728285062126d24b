#include "seal.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace fairlead::cxl {

std::uint64_t seal_of(const void* data, std::size_t bytes, std::uint64_t seed) {
  return XXH3_64bits_withSeed(data, bytes, seed);
}

}  // namespace fairlead::cxl
