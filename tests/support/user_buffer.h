#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "datatype/buffer.h"
#include "support/bytes.h"
#include "support/fake_memory.h"

namespace fairlead::test {

/// How a payload lies in memory.
struct Shape {
  std::size_t bytes = 0;
  fairlead_memory_kind memory = FAIRLEAD_MEMORY_HOST;
  std::size_t block = 0;   ///< If not 0, the payload lies in blocks of this size, with gaps between them.
  bool backwards = false;  ///< The blocks follow each other at falling addresses.
};

/// A program's buffer. It starts as noise, and so do its gaps and the guards on both sides of it.
class UserBuffer {
 public:
  UserBuffer(const Shape& shape, std::uint64_t seed);

  /// Its kind of memory is still to be classified.
  Buffer buffer() const;
  /// The packed bytes, worked out without Layout.
  Bytes payload() const;
  /// Whether the payload starts with `bytes`, and everything else is as it was at first.
  bool holds_just(std::span<const std::byte> bytes) const;
  /// As a program may, once an operation is done.
  void overwrite();

 private:
  std::size_t block() const;
  std::size_t span() const;
  /// Where the block that starts at this byte of the payload lies in the allocation.
  std::size_t place_of(std::size_t offset) const;

  Shape shape_;
  std::uint64_t seed_;
  Allocation allocation_;
  std::optional<Layout> layout_;
};

}  // namespace fairlead::test
