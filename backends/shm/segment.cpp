#include "segment.h"

#include <fcntl.h>
#include <linux/mempolicy.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>

#include <cerrno>
#include <cstring>

#include "base/error.h"
#include "base/nonce.h"
#include "topology/far_memory.h"

namespace fairlead::shm {
namespace {

std::string path_of(std::uint64_t nonce) { return concat(kFolder, "/fairlead-", nonce); }

struct flock whole_file() {
  struct flock lock {};
  lock.l_type = F_WRLCK;
  lock.l_whence = SEEK_SET;
  return lock;
}

void reserve(int descriptor, std::size_t bytes) {
  if (rlimit limit{}; getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < bytes) {  // Or SIGXFSZ would kill.
    throw Error("it needs a file of ", bytes >> 10, " KiB for each rank, and `ulimit -f` allows less");
  }
  int failure = 0;
  do {
    failure = posix_fallocate(descriptor, 0, static_cast<off_t>(bytes));
  } while (failure == EINTR);
  if (failure == 0) return;
  if (struct statvfs space{}; failure == ENOSPC && statvfs(kFolder, &space) == 0) {
    throw Error(kFolder, " has ", space.f_bavail * space.f_frsize >> 10, " KiB free and shm needs ", bytes >> 10,
                " KiB for each rank. Enlarge ", kFolder, " for full speed.");
  }
  throw Error("cannot reserve ", bytes >> 10, " KiB in ", kFolder, ": ", std::strerror(failure));
}

// A job that puts its data in a memory-only node, as with `numactl --membind`, would put its rings there too. The
// policy stays with the file. Where the kernel refuses it, the rings are merely slower.
void keep_near_processors(int descriptor, std::size_t bytes) {
  if (topology::memory_only_nodes().empty()) return;
  constexpr std::size_t kMostNodes = 1024, kWordBits = 8 * sizeof(unsigned long);
  std::array<unsigned long, kMostNodes / kWordBits> near{};
  for (const unsigned node : topology::nodes_with_processors()) {
    if (node < kMostNodes) near[node / kWordBits] |= 1UL << node % kWordBits;
  }
  void* base = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
  if (base == MAP_FAILED) return;
  syscall(SYS_mbind, base, bytes, MPOL_BIND, near.data(), kMostNodes + 1, 0);
  munmap(base, bytes);
}

// The same process id means someone else in another PID namespace, so nothing is opened before it is recognised.
int open_if_same(const std::string& path, const Whereabouts& where, std::size_t bytes) {
  struct stat file {};
  const bool same = stat(path.c_str(), &file) == 0 && S_ISREG(file.st_mode) && file.st_dev == where.device &&
                    file.st_ino == where.inode && static_cast<std::size_t>(file.st_size) == bytes;
  return same ? open(path.c_str(), O_RDWR | O_CLOEXEC) : -1;
}

}  // namespace

Segment Segment::create(std::size_t bytes) {
  Segment segment(open(kFolder, O_TMPFILE | O_RDWR | O_CLOEXEC, S_IRUSR | S_IWUSR));
  if (segment.descriptor_ < 0) throw Error("cannot make a file in ", kFolder, ": ", std::strerror(errno));
  keep_near_processors(segment.descriptor_, bytes);
  reserve(segment.descriptor_, bytes);
  // The kernel drops the lock when this process ends, which is how a peer can tell.
  const struct flock lock = whole_file();
  if (fcntl(segment.descriptor_, F_OFD_SETLK, &lock) != 0 || !segment.map(bytes, MAP_POPULATE)) {
    throw Error("cannot lock and map a file in ", kFolder, ": ", std::strerror(errno));
  }
  segment.header().nonce = random_nonce();
  return segment;
}

std::optional<Segment> Segment::attach(const Whereabouts& where, std::size_t bytes) {
  for (const std::string& path : {concat("/proc/", where.process, "/fd/", where.descriptor), path_of(where.nonce)}) {
    Segment segment(open_if_same(path, where, bytes));
    if (segment.descriptor_ >= 0 && segment.map(bytes, 0) && segment.header().nonce == where.nonce) {
      return segment;
    }
  }
  return std::nullopt;
}

// Peers never write, but on an AMD EPYC a message of 8 KiB takes a quarter longer if its reader has read-only pages.
bool Segment::map(std::size_t bytes, int flags) {
  void* base = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | flags, descriptor_, 0);
  if (base == MAP_FAILED) return false;
  madvise(base, bytes, MADV_DONTFORK);
  base_ = static_cast<std::byte*>(base);
  bytes_ = bytes;
  return true;
}

// If this fails, peers cannot attach, and say so.
Segment::Name::Name(const Segment& segment) : path_(path_of(segment.header().nonce)) {
  const std::string file = concat("/proc/self/fd/", segment.descriptor_);
  if (linkat(AT_FDCWD, file.c_str(), AT_FDCWD, path_.c_str(), AT_SYMLINK_FOLLOW) != 0) path_.clear();
}

Segment& Segment::operator=(Segment&& other) noexcept {
  std::swap(descriptor_, other.descriptor_);
  std::swap(base_, other.base_);
  std::swap(bytes_, other.bytes_);
  return *this;
}

Segment::~Segment() {
  if (base_ != nullptr) munmap(base_, bytes_);
  drop_descriptor();
}

void Segment::drop_descriptor() {
  if (descriptor_ >= 0) close(std::exchange(descriptor_, -1));
}

Whereabouts Segment::whereabouts() const {
  struct stat file {};
  fstat(descriptor_, &file);
  return {header().nonce, file.st_dev, file.st_ino, getpid(), descriptor_};
}

bool Segment::is_orphaned() const {
  struct flock lock = whole_file();
  return fcntl(descriptor_, F_OFD_GETLK, &lock) == 0 && lock.l_type == F_UNLCK &&
         header().closed.load(std::memory_order_acquire) == 0;
}

}  // namespace fairlead::shm
