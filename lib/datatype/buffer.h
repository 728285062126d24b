#pragma once

#include <cstddef>
#include <cstring>

#include "datatype/layout.h"
#include "fairlead/plugin.h"

namespace fairlead {

/// A payload in the user's memory, seen as the stream of its packed bytes.
struct Buffer {
  std::byte* base = nullptr;  ///< The first byte; or, with a layout, the origin of the first element.
  std::size_t bytes = 0;
  const Layout* layout = nullptr;  ///< Null if the payload is contiguous.
  std::size_t skip = 0;            ///< With a layout: packed bytes that come before the payload.
  fairlead_memory_kind memory = FAIRLEAD_MEMORY_HOST;

  static Buffer of(const void* data, std::size_t bytes) {
    return {static_cast<std::byte*>(const_cast<void*>(data)), bytes};
  }

  static Buffer of(const void* data, std::size_t count, const Layout& layout) {
    Buffer buffer = of(data, count * layout.size());
    if (layout.is_contiguous(count)) {
      buffer.base = displaced(buffer.base, layout.first_offset());
    } else {
      buffer.layout = &layout;
    }
    return buffer;
  }

  /// Field by field. Plain assignment loads 16 bytes at once, which stalls on fields that were only just stored.
  void assign(const Buffer& other) {
    base = other.base;
    bytes = other.bytes;
    layout = other.layout;
    skip = other.skip;
    memory = other.memory;
  }

  Buffer part(std::size_t offset, std::size_t length) const {
    if (layout != nullptr) return {base, length, layout, skip + offset, memory};
    return {base + offset, length, nullptr, 0, memory};
  }

  void pack(std::size_t offset, std::byte* to, std::size_t length) const {
    if (layout != nullptr) {
      layout->pack(base, skip + offset, to, length);
    } else if (length != 0) {
      std::memcpy(to, base + offset, length);
    }
  }

  void unpack(std::size_t offset, const std::byte* from, std::size_t length) const {
    if (layout != nullptr) {
      layout->unpack(base, skip + offset, from, length);
    } else if (length != 0) {
      std::memcpy(base + offset, from, length);
    }
  }
};

}  // namespace fairlead
