#include "engine/fragment_writer.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "base/ticks.h"

#if defined(__x86_64__)
#include <emmintrin.h>
#endif

namespace fairlead {
namespace {

constexpr std::size_t kLine = 64;
constexpr std::uint8_t kWritesPerTrial = 32;
/// Scattered data is gathered in pieces that stay in the first cache.
constexpr std::size_t kGatheredBytes = 8192;

#if defined(__x86_64__)
constexpr bool kCanStream = true;

void stream(std::byte* to, const std::byte* from, std::size_t bytes) {
  const std::size_t head = std::min(bytes, -reinterpret_cast<std::uintptr_t>(to) % kLine);
  const std::size_t end = head + (bytes - head) / kLine * kLine;
  for (std::size_t at = head; at < end; at += kLine) {
    const auto* source = reinterpret_cast<const __m128i*>(from + at);
    auto* line = reinterpret_cast<__m128i*>(to + at);
    for (std::size_t part = 0; part < 4; ++part) _mm_stream_si128(line + part, _mm_loadu_si128(source + part));
  }
  std::memcpy(to, from, head);
  std::memcpy(to + end, from + end, bytes - end);
}

/// A release does not order streaming stores.
void fence_streams() { _mm_sfence(); }

std::uint64_t time_once_stored() {
  _mm_mfence();
  _mm_lfence();
  return Ticks::now();
}
#else
constexpr bool kCanStream = false;
void stream(std::byte* to, const std::byte* from, std::size_t bytes) { std::memcpy(to, from, bytes); }
void fence_streams() {}
std::uint64_t time_once_stored() { return Ticks::now(); }
#endif

}  // namespace

void FragmentWriter::write(const Buffer& payload, std::size_t offset, std::byte* to, std::size_t bytes) {
  if (writes_to_trial_ != 0) --writes_to_trial_;
  if (!kCanStream || (!streams() && writes_to_trial_ != 0)) return payload.pack(offset, to, bytes);
  if (payload.layout == nullptr) {
    write_piece(to, payload.base + offset, bytes);
  } else {
    std::array<std::byte, kGatheredBytes> gathered;
    for (std::size_t done = 0; done < bytes; done += gathered.size()) {
      const std::size_t piece = std::min(gathered.size(), bytes - done);
      payload.pack(offset + done, gathered.data(), piece);
      write_piece(to + done, gathered.data(), piece);
    }
  }
  fence_streams();
}

void FragmentWriter::write_piece(std::byte* to, const std::byte* from, std::size_t bytes) {
  if (writes_to_trial_ == 0) {
    hold_trial(to, from, bytes);
  } else if (streams()) {
    stream(to, from, bytes);
  } else {
    std::memcpy(to, from, bytes);
  }
}

void FragmentWriter::hold_trial(std::byte* to, const std::byte* from, std::size_t bytes) {
  // Waiting for the source would slow both alike, and hide the difference.
  const volatile std::byte* source = from;
  for (std::size_t at = 0; at < bytes; at += kLine) [[maybe_unused]] const std::byte fetched = source[at];
  // The halves meet at the end of a line, as one that both wrote would be fetched for the second.
  const std::size_t half = bytes / 2 - reinterpret_cast<std::uintptr_t>(to + bytes / 2) % kLine;
  const std::uint64_t start = time_once_stored();
  stream(to, from, half);
  const std::uint64_t middle = time_once_stored();
  std::memcpy(to + half, from + half, bytes - half);
  weigh(time_once_stored() - middle, middle - start);
  writes_to_trial_ = kWritesPerTrial;
}

// The writer must gain what the reader may lose, and memory is read more slowly than it is streamed to.
void FragmentWriter::weigh(std::uint64_t cached, std::uint64_t streamed) {
  const int vote = cached > 2 * streamed ? 1 : -1;
  leaning_ = static_cast<std::int8_t>(std::clamp(leaning_ + vote, -1, 2));  // One interrupt changes nothing.
}

}  // namespace fairlead
