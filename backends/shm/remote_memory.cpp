#include "remote_memory.h"

#include <sys/uio.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "base/nonce.h"
#include "segment.h"

namespace fairlead::shm {

RemoteMemory::Proof RemoteMemory::own_proof() {
  static const std::uint64_t value = random_nonce();
  return {getpid(), reinterpret_cast<std::uintptr_t>(&value), value};
}

const char* RemoteMemory::read(std::uint64_t address, void* into, std::size_t bytes) {
  if (!proven_) {
    std::uint64_t value = 0;
    if (const char* error = copy(proof_.address, &value, sizeof value)) return error;
    if (value != proof_.value) return "the peer is in another PID namespace";
    proven_ = true;
  }
  return copy(address, into, bytes);
}

const char* RemoteMemory::copy(std::uint64_t address, void* into, std::size_t bytes) const {
  for (std::size_t done = 0; done < bytes;) {  // One call moves a little under 2 GiB at most.
    const iovec local{static_cast<std::byte*>(into) + done, bytes - done};
    const iovec remote{reinterpret_cast<void*>(address + done), bytes - done};
    const ssize_t moved = process_vm_readv(static_cast<pid_t>(proof_.process), &local, 1, &remote, 1, 0);
    if (moved <= 0) return std::strerror(moved == 0 ? EFAULT : errno);
    done += static_cast<std::size_t>(moved);
  }
  return nullptr;
}

}  // namespace fairlead::shm
