#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace fairlead::test {

using Bytes = std::vector<std::byte>;

/// Random bytes that follow from the seed alone.
Bytes noise(std::size_t size, std::uint64_t seed);

/// Quick where a test is built without optimisation, and prints no megabytes when an assertion on it fails.
bool same(std::span<const std::byte> left, std::span<const std::byte> right);

}  // namespace fairlead::test
