#include "bench/memory.h"

#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>

#include "base/error.h"

namespace fairlead::bench {
namespace {

/// Not zero if some double differs. It is written so that the compiler can vectorise it.
std::uint64_t difference(const double* values, std::size_t count, double wanted) {
  std::uint64_t bits = 0;
  for (std::size_t index = 0; index < count; ++index) {
    bits |= std::bit_cast<std::uint64_t>(values[index]) ^ std::bit_cast<std::uint64_t>(wanted);
  }
  return bits;
}

}  // namespace

template <typename... Arguments>
int Gpu::try_call(const char* function, Arguments... arguments) const {
  constexpr int kNotFound = 500;
  const auto entry = reinterpret_cast<int (*)(Arguments...)>(dlsym(driver_, function));
  return entry != nullptr ? entry(arguments...) : kNotFound;
}

template <typename... Arguments>
void Gpu::call(const char* function, Arguments... arguments) const {
  const int result = try_call(function, arguments...);
  if (result == 0) return;
  const char* name = nullptr;
  try_call("cuGetErrorName", result, &name);
  throw Error("--memory gpu: ", function, " failed with ", name != nullptr ? name : concat("error ", result));
}

Gpu::Gpu(int rank_on_node) : driver_(dlopen("libcuda.so.1", RTLD_NOW)) {
  if (driver_ == nullptr) throw Error("--memory gpu needs NVIDIA's driver: ", dlerror());
  int count = 0;
  void* context = nullptr;
  call("cuInit", 0U);
  call("cuDeviceGetCount", &count);
  call("cuDeviceGet", &device_, rank_on_node % std::max(count, 1));
  call("cuDevicePrimaryCtxRetain", &context, device_);
  call("cuCtxSetCurrent", context);
}

std::string Gpu::name() const {
  std::array<char, 256> text{};
  call("cuDeviceGetName", text.data(), static_cast<int>(text.size() - 1), device_);
  return text.data();
}

std::shared_ptr<double> Gpu::allocate(std::size_t count) const {
  double* memory = nullptr;
  call("cuMemAlloc_v2", &memory, count * sizeof(double));
  return {memory, [this](double* allocated) { try_call("cuMemFree_v2", allocated); }};
}

void Gpu::upload(double* to, const double* from, std::size_t count) const {
  call("cuMemcpyHtoD_v2", to, from, count * sizeof(double));
  call("cuCtxSynchronize");  // A copy from pageable memory may return before it has landed.
}

void Gpu::download(double* to, const double* from, std::size_t count) const {
  call("cuMemcpyDtoH_v2", to, from, count * sizeof(double));
}

Memory::Memory(std::size_t count, const Gpu* gpu)
    : gpu_(gpu), host_(count), device_(gpu != nullptr ? gpu->allocate(count) : nullptr) {}

void Memory::fill(const Extent& extent, double value) {
  std::fill_n(&host_[extent.first], extent.span(), value);
  if (gpu_ != nullptr) gpu_->upload(at(extent.first), &host_[extent.first], extent.span());
}

void Memory::expect(const Extent& extent, double value) {
  double* values = &host_[extent.first];
  if (gpu_ != nullptr) gpu_->download(values, at(extent.first), extent.span());
  std::uint64_t wrong = extent.strided ? 0 : difference(values, extent.count, value);
  for (std::size_t block = 0; extent.strided && block < extent.span(); block += 2 * Extent::kBlock) {
    wrong |= difference(values + block, Extent::kBlock, value);
  }
  if (wrong != 0) throw Error("wrong data arrived");
}

}  // namespace fairlead::bench
