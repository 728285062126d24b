// Reads the kernels as the plugin holds them. It needs no driver.
#include <cuda.h>
#include <gtest/gtest.h>

#include <cstdint>
#include <cstring>
#include <map>
#include <string_view>

#include "cuda/kernel_bodies.h"

extern "C" const unsigned long long fairlead_fatbin[];

namespace fairlead::test {
namespace {

struct FileHeader {
  std::uint32_t magic;
  std::uint16_t version;
  std::uint16_t header_bytes;
  std::uint64_t bytes;
};

struct ImageHeader {
  std::uint16_t kind;
  std::uint16_t version;
  std::uint32_t header_bytes;
  std::uint64_t bytes;
  std::uint32_t unused[3];
  std::uint32_t architecture;
};

constexpr std::uint16_t kPtx = 1;
constexpr std::uint16_t kMachineCode = 2;

/// By architecture.
std::map<unsigned, std::string_view> images(std::uint16_t kind) {
  FileHeader file{};
  std::memcpy(&file, fairlead_fatbin, sizeof file);
  EXPECT_EQ(file.magic, 0xBA55ED50);
  std::map<unsigned, std::string_view> found;
  const char* first = reinterpret_cast<const char*>(fairlead_fatbin) + file.header_bytes;
  ImageHeader image{};
  for (const char* at = first; at < first + file.bytes; at += image.header_bytes + image.bytes) {
    std::memcpy(&image, at, sizeof image);
    if (image.kind == kind) found[image.architecture] = {at + image.header_bytes, image.bytes};
  }
  return found;
}

bool has(std::string_view image, std::string_view text) { return image.find(text) != std::string_view::npos; }

TEST(Fatbin, HasBothKernelsForAmpereHopperAndBlackwell) {
  auto code = images(kMachineCode);
  for (const unsigned architecture : {80, 90, 100}) {
    if (architecture == 100 && CUDA_VERSION < 12080) continue;
    const std::string_view image = code[architecture];
    EXPECT_TRUE(image.starts_with("\177ELF") && has(image, cuda::kMoveKernel) && has(image, cuda::kReduceKernel))
        << architecture;
  }
}

TEST(Fatbin, HasPtxThatRoundsEveryStepAndKeepsSubnormals) {
  const std::string_view ptx = images(kPtx)[80];
  for (const char* text :
       {cuda::kMoveKernel, cuda::kReduceKernel, "add.rn.f32", "mul.rn.f32", "add.rn.f64", "mul.rn.f64"}) {
    EXPECT_TRUE(has(ptx, text)) << text;
  }
  // The assembler may fuse a product that names no rounding.
  for (const char* text : {"fma.", ".ftz", "mul.f32", "mul.f64"}) EXPECT_FALSE(has(ptx, text)) << text;
}

// nvcc can drop, without a word, all code that leads to a function that only the CPU has.
TEST(Fatbin, HasKeptTheComparisonsOfFloats) {
  const std::string_view ptx = images(kPtx)[80];
  for (const char* text : {"setp.lt.f32", "setp.lt.f64"}) EXPECT_TRUE(has(ptx, text)) << text;
}

TEST(Fatbin, HasNoCallsAndKeepsAllInRegisters) {
  const std::string_view ptx = images(kPtx)[80];
  for (const char* text : {".local", "call.uni", "trap;"}) EXPECT_FALSE(has(ptx, text)) << text;
}

}  // namespace
}  // namespace fairlead::test
