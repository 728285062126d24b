#include "flushing.h"

#if defined(__x86_64__)
#include <cpuid.h>
#endif

#include <atomic>

namespace fairlead::cxl {
namespace {

[[maybe_unused]] void for_each_line(const void* start, std::size_t bytes, std::size_t line, auto act) {
  const auto first = reinterpret_cast<std::uintptr_t>(start);
  for (std::uintptr_t at = first & ~(line - 1); at < first + bytes; at += line) act(at);
}

}  // namespace

#if defined(__x86_64__)

constexpr std::size_t kCacheLine = 64;

Flushing Flushing::between_hosts() {
  unsigned eax = 0, features = 0, ecx = 0, edx = 0;
  __get_cpuid_count(7, 0, &eax, &features, &ecx, &edx);
  if ((features & bit_CLFLUSHOPT) == 0) return Flushing(Way::kClflush);
  return Flushing((features & bit_CLWB) != 0 ? Way::kClwb : Way::kClflushopt);
}

void Flushing::write_back(const void* start, std::size_t bytes) const {
  if (way_ != Way::kClwb) return invalidate(start, bytes);
  for_each_line(start, bytes, kCacheLine, [](std::uintptr_t at) { asm volatile("clwb (%0)" ::"r"(at) : "memory"); });
}

void Flushing::invalidate(const void* start, std::size_t bytes) const {
  if (way_ == Way::kClflush) {
    for_each_line(start, bytes, kCacheLine, [](std::uintptr_t at) {
      asm volatile("clflush (%0)" ::"r"(at) : "memory");
    });
  } else if (flushes()) {
    for_each_line(start, bytes, kCacheLine, [](std::uintptr_t at) {
      asm volatile("clflushopt (%0)" ::"r"(at) : "memory");
    });
  }
}

void Flushing::fence() const {
  if (!flushes()) return std::atomic_thread_fence(std::memory_order_acq_rel);  // Holds back only the compiler.
  asm volatile("mfence" ::: "memory");
}

#elif defined(__aarch64__)

namespace {

std::size_t cache_line() {
  static const std::size_t bytes = [] {
    std::uint64_t cache_type = 0;
    asm volatile("mrs %0, ctr_el0" : "=r"(cache_type));
    return std::size_t{4} << (cache_type >> 16 & 0xf);
  }();
  return bytes;
}

}  // namespace

Flushing Flushing::between_hosts() { return Flushing(Way::kArm); }

void Flushing::write_back(const void* start, std::size_t bytes) const {
  if (!flushes()) return;
  for_each_line(start, bytes, cache_line(), [](std::uintptr_t at) {
    asm volatile("dc cvac, %0" ::"r"(at) : "memory");
  });
}

void Flushing::invalidate(const void* start, std::size_t bytes) const {
  if (!flushes()) return;
  asm volatile("dmb sy" ::: "memory");  // Not before the load of the flag that vouches for these lines.
  for_each_line(start, bytes, cache_line(), [](std::uintptr_t at) {
    asm volatile("dc civac, %0" ::"r"(at) : "memory");
  });
}

void Flushing::fence() const {
  if (!flushes()) return std::atomic_thread_fence(std::memory_order_seq_cst);
  asm volatile("dsb sy" ::: "memory");
}

#else

Flushing Flushing::between_hosts() { return {}; }
void Flushing::write_back(const void* /*start*/, std::size_t /*bytes*/) const {}
void Flushing::invalidate(const void* /*start*/, std::size_t /*bytes*/) const {}
void Flushing::fence() const { std::atomic_thread_fence(std::memory_order_seq_cst); }

#endif

}  // namespace fairlead::cxl
