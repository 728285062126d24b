#include "pool.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdint>
#include <cstring>
#include <utility>

#include "base/error.h"
#include "layout.h"

namespace fairlead::cxl {
namespace {

/// There each host maps its own copy of a page, and writes all of it back over the others'.
bool is_on_network(const std::string& path) {
  constexpr std::uint32_t kCifs = 0xff534d42, kSmb2 = 0xfe534d42, kCeph = 0x00c36400, kLustre = 0x0bd00bd0,
                          kGpfs = 0x47504653;
  constexpr std::array<std::uint32_t, 6> kKinds = {NFS_SUPER_MAGIC, kCifs, kSmb2, kCeph, kLustre, kGpfs};
  struct statfs system {};
  return statfs(path.c_str(), &system) == 0 &&
         std::ranges::count(kKinds, static_cast<std::uint32_t>(system.f_type)) != 0;
}

/// The device's file outlives its driver. Linux makes system memory of a new CXL region unless it is told otherwise.
Error undriven(const std::string& path, const topology::DaxDevice& dax) {
  if (dax.driver != "kmem") return Error(path, " is not enabled; `daxctl enable-device ", dax.name, "` does that");
  return Error(path, " is in use as system memory. To make a pool of it, run `daxctl reconfigure-device --mode=devdax ",
               "--force ", dax.name, "` on every host.");
}

}  // namespace

Pool::Pool(std::string path, Access access) : path_(std::move(path)) {
  struct stat file {};
  if (stat(path_.c_str(), &file) != 0) {
    throw Error("cannot find the pool ", path_, ": ", std::strerror(errno),
                ". FAIRLEAD_CXL_PATH must name a DAX device, or a file such as `truncate -s 64M` makes.");
  }
  is_file_ = S_ISREG(file.st_mode);
  const auto dax =
      S_ISCHR(file.st_mode) ? topology::dax_device(major(file.st_rdev), minor(file.st_rdev)) : std::nullopt;
  if (!is_file_ && !dax) throw Error(path_, " is neither a DAX device nor a file; `fairlead info` lists the devices");
  if (is_file_ && is_on_network(path_)) {
    throw Error(path_, " is on a network file system, so the hosts do not share its memory; name a DAX device");
  }
  // The kernel would let root write to it, and jobs in containers are often root's.
  if (access == Access::kWrite && (file.st_mode & (S_IWUSR | S_IWGRP | S_IWOTH)) == 0) {
    throw Error("cannot write to the pool ", path_, ": it is read-only. Every rank needs to read and write it.");
  }
  bytes_ = dax ? dax->bytes / dax->alignment * dax->alignment : file.st_size / Layout::kPage * Layout::kPage;
  if (bytes_ < Layout::least_bytes(1)) {
    throw Error("the pool ", path_, " is too small: it has ", bytes_ >> 10, " KiB, and each rank needs over ",
                Layout::least_bytes(1) >> 10, " KiB");
  }
  try {
    map(access, dax);
  } catch (...) {
    release();
    throw;
  }
}

void Pool::map(Access access, const std::optional<topology::DaxDevice>& dax) {
  const bool writes = access == Access::kWrite;
  // While anyone holds such a device, Linux 6.1 lets it be opened, and then crashes in mmap.
  if (dax && dax->driver != "device_dax") throw undriven(path_, *dax);
  descriptor_ = open(path_.c_str(), (writes ? O_RDWR : O_RDONLY) | O_CLOEXEC);
  if (descriptor_ < 0) {
    throw Error("cannot ", writes ? "write to" : "read", " the pool ", path_, ": ", std::strerror(errno),
                ". Every rank needs to read and write it.");
  }
  void* base = mmap(nullptr, bytes_, writes ? PROT_READ | PROT_WRITE : PROT_READ, MAP_SHARED, descriptor_, 0);
  if (base == MAP_FAILED) throw Error("cannot map the pool ", path_, ": ", std::strerror(errno));
  base_ = static_cast<std::byte*>(base);
  madvise(base_, bytes_, MADV_DONTFORK);
  madvise(base_, bytes_, MADV_DONTDUMP);
  guard_.emplace(base_, bytes_, dax ? dax->alignment : Layout::kPage);
}

const char* Pool::mishap() const {
  return guard_->fault() == FaultGuard::Fault::kPoison ? "an uncorrectable memory error (poison)"
                                                       : "been cut short or removed";
}

void Pool::require_sound() const {
  if (has_faulted()) throw Error("the pool ", path_, " has ", mishap());
}

void Pool::release() {
  guard_.reset();
  if (base_ != nullptr) munmap(base_, bytes_);
  if (descriptor_ >= 0) close(descriptor_);
}

std::size_t Pool::skip_holes(std::size_t offset) const {
  if (!is_file_) return offset;
  const off_t data = lseek(descriptor_, static_cast<off_t>(offset), SEEK_DATA);
  if (data >= 0) return std::min(static_cast<std::size_t>(data), bytes_);
  return errno == ENXIO ? bytes_ : offset;
}

void Pool::reserve(std::size_t bytes) const {
  while (is_file_ && fallocate(descriptor_, FALLOC_FL_KEEP_SIZE, 0, static_cast<off_t>(bytes)) != 0) {
    if (errno == ENOSPC || errno == EDQUOT) {
      throw Error("the file system of the pool ", path_, " has no room for the ", bytes >> 10,
                  " KiB that this job needs");
    }
    if (errno != EINTR) return;
  }
}

}  // namespace fairlead::cxl
