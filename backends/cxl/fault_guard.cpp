#include "fault_guard.h"

#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdint>
#include <mutex>

#include "base/error.h"

namespace fairlead::cxl {
namespace {

using Fault = FaultGuard::Fault;

/// A whole device may be more private memory than a kernel with strict overcommit will promise.
constexpr std::size_t kLeastPart = 2 << 20;

struct Range {
  std::atomic<std::uintptr_t> base;
  std::atomic<std::size_t> bytes;  ///< 0 if this entry is free.
  std::atomic<std::size_t> part_bytes;
  std::atomic<Fault> fault;
};

std::array<Range, 64> ranges;
std::mutex changing;
bool installed = false;
struct sigaction previous;

bool replace_mapping_at(std::uintptr_t address, Fault fault) {
  for (Range& range : ranges) {
    const std::size_t bytes = range.bytes;
    const std::uintptr_t base = range.base;
    if (address - base >= bytes) continue;
    Fault none = Fault::kNone;
    range.fault.compare_exchange_strong(none, fault);
    const std::size_t part = range.part_bytes;
    const std::size_t start = (address - base) / part * part;
    const int error = errno;
    void* zeros = mmap(reinterpret_cast<void*>(base + start), std::min(part, bytes - start), PROT_READ | PROT_WRITE,
                       MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    errno = error;
    return zeros != MAP_FAILED;
  }
  return false;
}

void on_bus_error(int signal, siginfo_t* info, void* context) {
  const bool is_fault = info->si_code > 0;  // Rather than sent by a process.
  const Fault fault = info->si_code == BUS_MCEERR_AR || info->si_code == BUS_MCEERR_AO ? Fault::kPoison : Fault::kGone;
  if (is_fault && replace_mapping_at(reinterpret_cast<std::uintptr_t>(info->si_addr), fault)) return;
  if (previous.sa_handler == SIG_IGN && !is_fault) return;
  if (previous.sa_handler == SIG_DFL || previous.sa_handler == SIG_IGN || (previous.sa_flags & SA_RESETHAND) != 0) {
    sigaction(SIGBUS, &previous, nullptr);
    if (!is_fault || info->si_code == BUS_MCEERR_AO) raise(signal);  // A fault comes again by itself.
  } else if ((previous.sa_flags & SA_SIGINFO) != 0) {
    previous.sa_sigaction(signal, info, context);
  } else {
    previous.sa_handler(signal);
  }
}

bool is_free(const Range& range) { return range.bytes == 0; }

}  // namespace

FaultGuard::FaultGuard(void* base, std::size_t bytes, std::size_t alignment) {
  const std::lock_guard lock(changing);
  index_ = std::ranges::find_if(ranges, is_free) - ranges.begin();
  if (index_ == ranges.size()) throw Error("a process can map only ", ranges.size(), " pools");
  Range& range = ranges[index_];
  fault_ = &range.fault;
  range.fault = Fault::kNone;
  range.part_bytes = std::max(alignment, kLeastPart);
  range.base = reinterpret_cast<std::uintptr_t>(base);
  range.bytes = bytes;
  if (installed) return;
  struct sigaction action {};
  action.sa_sigaction = on_bus_error;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART;
  installed = sigaction(SIGBUS, &action, &previous) == 0;
}

FaultGuard::~FaultGuard() {
  const std::lock_guard lock(changing);
  ranges[index_].bytes = 0;
  struct sigaction current {};
  sigaction(SIGBUS, nullptr, &current);
  // A later handler stays, and may still pass signals on to this one.
  if (current.sa_sigaction == on_bus_error && std::ranges::all_of(ranges, is_free)) {
    installed = sigaction(SIGBUS, &previous, nullptr) != 0;
  }
}

}  // namespace fairlead::cxl
