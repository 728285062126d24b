#pragma once

#include <cstddef>
#include <optional>
#include <string>

#include "fault_guard.h"
#include "topology/far_memory.h"

namespace fairlead::cxl {

/// A DAX device or a file, mapped whole.
class Pool {
 public:
  enum class Access { kRead, kWrite };

  /// Writes nothing. Throws an Error that names the path.
  Pool(std::string path, Access access);
  Pool(const Pool&) = delete;
  Pool& operator=(const Pool&) = delete;
  ~Pool() { release(); }

  const std::string& path() const { return path_; }
  std::size_t bytes() const { return bytes_; }
  bool is_file() const { return is_file_; }
  template <typename T = std::byte>
  T* at(std::size_t offset) const {
    return reinterpret_cast<T*>(base_ + offset);
  }

  /// The first offset from `offset` on that is in no hole of a file, or else the size. Reading a hole may fill it.
  std::size_t skip_holes(std::size_t offset) const;
  /// Fills the holes of a file's first bytes, so that a full file system is an Error now.
  void reserve(std::size_t bytes) const;

  /// After a fault, parts of the mapping are zeros that no other process sees.
  bool has_faulted() const { return guard_->fault() != FaultGuard::Fault::kNone; }
  /// What has happened to it, as in "the pool has …". Only after a fault.
  const char* mishap() const;
  /// Throws an Error after a fault.
  void require_sound() const;

 private:
  void map(Access access, const std::optional<topology::DaxDevice>& dax);
  void release();

  std::string path_;
  std::size_t bytes_ = 0;
  bool is_file_ = false;
  int descriptor_ = -1;
  std::byte* base_ = nullptr;
  std::optional<FaultGuard> guard_;
};

}  // namespace fairlead::cxl
