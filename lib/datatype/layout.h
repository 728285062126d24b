#pragma once

#include <boost/smart_ptr/intrusive_ptr.hpp>
#include <boost/smart_ptr/intrusive_ref_counter.hpp>
#include <cstddef>
#include <cstdint>
#include <functional>

namespace fairlead {

/// Adds as integers, since MPI_BOTTOM is a null pointer.
inline std::byte* displaced(const std::byte* origin, std::ptrdiff_t offset) {
  return reinterpret_cast<std::byte*>(reinterpret_cast<std::uintptr_t>(origin) + static_cast<std::uintptr_t>(offset));
}

/// Where the bytes of a datatype's elements lie. It never changes. Its count of references is not atomic.
///
/// Elements follow each other at `extent()`, without end; their bytes, in the datatype's order, form the packed stream.
class Layout : public boost::intrusive_ref_counter<Layout, boost::thread_unsafe_counter> {
 public:
  std::size_t size() const { return size_; }
  std::ptrdiff_t extent() const { return extent_; }
  /// Where the stream's first byte lies.
  std::ptrdiff_t first_offset() const { return first_offset_; }
  /// Whether `count` elements form one run of bytes, in order. An empty payload does.
  bool is_contiguous(std::size_t count) const { return count <= contiguous_count_; }

  /// Copy `bytes` of the stream, from any `offset` in it.
  void pack(const std::byte* origin, std::size_t offset, std::byte* to, std::size_t bytes) const;
  void unpack(std::byte* origin, std::size_t offset, const std::byte* from, std::size_t bytes) const;

  /// Visits that part of the stream run by run, in order, touching no memory.
  void for_each_run(std::size_t offset, std::size_t bytes,
                    const std::function<void(std::ptrdiff_t displacement, std::size_t length)>& visit) const;

 private:
  std::size_t size_ = 0;
  std::ptrdiff_t extent_ = 0;
  std::ptrdiff_t first_offset_ = 0;
  std::size_t contiguous_count_ = SIZE_MAX;
};

using LayoutRef = boost::intrusive_ptr<const Layout>;

}  // namespace fairlead
