#include "support/user_buffer.h"

#include <algorithm>
#include <cstring>

namespace fairlead::test {
namespace {

constexpr std::size_t kGuard = 67;
constexpr std::size_t kGap = 5;

}  // namespace

UserBuffer::UserBuffer(const Shape& shape, std::uint64_t seed)
    : shape_(shape), seed_(seed), allocation_(shape.memory, noise(span(), seed)) {
  const auto stride = static_cast<std::ptrdiff_t>(shape.block + kGap);
  if (shape.block != 0) layout_ = Layout::bytes(shape.block).resized(shape.backwards ? -stride : stride);
}

std::size_t UserBuffer::block() const { return shape_.block != 0 ? shape_.block : shape_.bytes + 1; }

std::size_t UserBuffer::span() const { return 2 * kGuard + (shape_.bytes / block() + 1) * (block() + kGap); }

std::size_t UserBuffer::place_of(std::size_t offset) const {
  const std::size_t index = offset / block();
  return kGuard + (shape_.backwards ? shape_.bytes / block() - index : index) * (block() + kGap);
}

Buffer UserBuffer::buffer() const {
  const std::byte* origin = allocation_.address() + place_of(0);
  if (!layout_) return Buffer::of(origin, shape_.bytes);
  return Buffer::of(origin, shape_.bytes / block() + 1, *layout_).part(0, shape_.bytes);
}

Bytes UserBuffer::payload() const {
  Bytes payload(shape_.bytes);
  for (std::size_t at = 0; at < payload.size(); at += block()) {
    std::memcpy(&payload[at], &allocation_.contents()[place_of(at)], std::min(block(), payload.size() - at));
  }
  return payload;
}

bool UserBuffer::holds_just(std::span<const std::byte> bytes) const {
  if (bytes.size() > shape_.bytes) return false;
  Bytes expected = noise(span(), seed_);
  for (std::size_t at = 0; at < bytes.size(); at += block()) {
    std::memcpy(&expected[place_of(at)], &bytes[at], std::min(block(), bytes.size() - at));
  }
  return same(allocation_.contents(), expected);
}

void UserBuffer::overwrite() { Allocation::copy(allocation_.address(), Bytes(span()).data(), span()); }

}  // namespace fairlead::test
