#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <type_traits>

#include "shm/ring.h"

// Nothing can keep another job from writing to a pool: it may wake up in the middle of a copy, or its host may evict a
// line long after its death. So whatever is read from the pool is copied out, and believed only if its seal fits.

namespace fairlead::cxl {

using shm::kLine;

/// A checksum that also depends on who may have written the bytes.
std::uint64_t seal_of(const void* data, std::size_t bytes, std::uint64_t seed);

/// A record in a line of the pool.
template <typename Record>
class alignas(kLine) Sealed {
 public:
  void store(const Record& record, std::uint64_t seed, const auto& rule) {
    content_ = {record, seal_of(&record, sizeof record, seed)};
    rule.write_back(this, kLine);
    rule.fence();
  }

  /// Nothing if it was written with another seed, or by someone else, or is changing this moment.
  std::optional<Record> load(std::uint64_t seed, const auto& rule) const {
    rule.invalidate(this, kLine);
    rule.fence();
    const Content copy = content_;
    if (copy.seal != seal_of(&copy.record, sizeof copy.record, seed)) return std::nullopt;
    return copy.record;
  }

 private:
  struct Content {
    Record record;
    std::uint64_t seal;
  };
  static_assert(sizeof(Content) <= kLine && std::has_unique_object_representations_v<Content>);

  Content content_;
};

}  // namespace fairlead::cxl
