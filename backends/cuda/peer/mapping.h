#pragma once

#include <cstddef>

#include "base/error.h"
#include "cuda/peer/inventory.h"
#include "cuda/peer/key.h"

namespace fairlead::cuda {

/// A failed call of the driver, for those that tell its results apart.
class DriverError : public Error {
 public:
  DriverError(CUresult result, std::string_view call) : Error(call, " gave ", describe(result)), result(result) {}

  CUresult result;
};

/// GPU memory that a rail has made, or opened by a peer's handle. Both constructors throw DriverError.
class Mapping {
 public:
  /// New memory on that GPU, which has that type of handle.
  Mapping(const Place& place, HandleType type, std::size_t bytes);
  Mapping(const Place& place, const Allocation& theirs);
  Mapping(const Mapping&) = delete;
  Mapping& operator=(const Mapping&) = delete;
  ~Mapping();

  CUdeviceptr base() const { return base_; }
  std::size_t bytes() const { return bytes_; }
  const Context& context() const { return context_; }

 private:
  /// Takes over the handle.
  void map(CUmemGenericAllocationHandle handle, int ordinal);

  Context context_;
  HandleType type_;
  bool is_imported_;
  std::size_t bytes_;
  CUdeviceptr base_ = 0;
};

}  // namespace fairlead::cuda
