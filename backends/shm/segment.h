#pragma once

#include <unistd.h>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include "geometry.h"

namespace fairlead::shm {

inline constexpr const char* kFolder = "/dev/shm";

/// What a peer needs to find a segment, and to know that it is the right one.
struct Whereabouts {
  std::uint64_t nonce = 0;  ///< 0 if there is no segment.
  std::uint64_t device = 0;
  std::uint64_t inode = 0;
  std::int32_t process = 0;
  std::int32_t descriptor = 0;
};

/// A mapped file of /dev/shm. It has no name, so nothing is left behind however the job ends.
class Segment {
 public:
  /// Reserves all of it, so that a full /dev/shm is an Error now rather than SIGBUS later.
  static Segment create(std::size_t bytes);
  /// Maps a peer's segment for reading, through the owner's descriptor or by its Name.
  static std::optional<Segment> attach(const Whereabouts& where, std::size_t bytes);

  /// A name for as long as it takes peers in other PID or user namespaces to attach.
  class Name {
   public:
    explicit Name(const Segment& segment);
    Name(const Name&) = delete;
    Name& operator=(const Name&) = delete;
    ~Name() { unlink(path_.c_str()); }

   private:
    std::string path_;
  };

  Segment(Segment&& other) noexcept
      : descriptor_(std::exchange(other.descriptor_, -1)),
        base_(std::exchange(other.base_, nullptr)),
        bytes_(other.bytes_) {}
  Segment& operator=(Segment&& other) noexcept;
  ~Segment();

  std::byte* base() const { return base_; }
  template <typename T>
  T* at(std::size_t offset) const {
    return reinterpret_cast<T*>(base_ + offset);
  }
  SegmentHeader& header() const { return *at<SegmentHeader>(0); }

  Whereabouts whereabouts() const;
  /// Whether the owner's process ended without closing it. Needs the descriptor.
  bool is_orphaned() const;
  void drop_descriptor();

 private:
  explicit Segment(int descriptor) : descriptor_(descriptor) {}
  bool map(std::size_t bytes, int flags);

  int descriptor_ = -1;
  std::byte* base_ = nullptr;
  std::size_t bytes_ = 0;
};

}  // namespace fairlead::shm
