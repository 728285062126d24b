#pragma once

#include <cuda.h>

#include <string>
#include <string_view>

// cuda.h renames many of these, as cuMemAlloc to cuMemAlloc_v2: both the members and the symbols follow it.
#define FAIRLEAD_CUDA_CALLS(X)     \
  X(cuCtxGetCurrent)               \
  X(cuCtxGetDevice)                \
  X(cuCtxGetFlags)                 \
  X(cuCtxGetId)                    \
  X(cuCtxGetStreamPriorityRange)   \
  X(cuCtxPopCurrent)               \
  X(cuCtxPushCurrent)              \
  X(cuCtxSetFlags)                 \
  X(cuDeviceCanAccessPeer)         \
  X(cuDeviceGet)                   \
  X(cuDeviceGetAttribute)          \
  X(cuDeviceGetCount)              \
  X(cuDeviceGetPCIBusId)           \
  X(cuDeviceGetUuid)               \
  X(cuDevicePrimaryCtxRelease)     \
  X(cuDevicePrimaryCtxRetain)      \
  X(cuDriverGetVersion)            \
  X(cuEventCreate)                 \
  X(cuEventDestroy)                \
  X(cuEventQuery)                  \
  X(cuEventRecord)                 \
  X(cuGetErrorName)                \
  X(cuGetErrorString)              \
  X(cuIpcCloseMemHandle)           \
  X(cuIpcGetMemHandle)             \
  X(cuIpcOpenMemHandle)            \
  X(cuLaunchKernel)                \
  X(cuMemAlloc)                    \
  X(cuMemFree)                     \
  X(cuMemGetAddressRange)          \
  X(cuMemGetHandleForAddressRange) \
  X(cuMemHostGetDevicePointer)     \
  X(cuMemHostRegister)             \
  X(cuMemHostUnregister)           \
  X(cuMemcpyAsync)                 \
  X(cuModuleGetFunction)           \
  X(cuModuleLoadData)              \
  X(cuModuleUnload)                \
  X(cuPointerGetAttributes)        \
  X(cuPointerSetAttribute)         \
  X(cuStreamCreate)                \
  X(cuStreamCreateWithPriority)    \
  X(cuStreamDestroy)               \
  X(cuStreamIsCapturing)           \
  X(cuStreamSynchronize)           \
  X(cuThreadExchangeStreamCaptureMode)

// For GPU memory that other processes read.
#define FAIRLEAD_CUDA_PEER_CALLS(X) \
  X(cuDeviceGetP2PAttribute)        \
  X(cuMemAddressFree)               \
  X(cuMemAddressReserve)            \
  X(cuMemCreate)                    \
  X(cuMemExportToShareableHandle)   \
  X(cuMemGetAllocationGranularity)  \
  X(cuMemImportFromShareableHandle) \
  X(cuMemMap)                       \
  X(cuMemRelease)                   \
  X(cuMemRetainAllocationHandle)    \
  X(cuMemSetAccess)                 \
  X(cuMemUnmap)

namespace fairlead::cuda {

/// The calls of libcuda.so.1. None is null: one that the driver lacks returns CUDA_ERROR_NOT_SUPPORTED.
struct Driver {
#define FAIRLEAD_CUDA_MEMBER(name) decltype(&::name) name;  // NOLINT(bugprone-macro-parentheses)
  FAIRLEAD_CUDA_CALLS(FAIRLEAD_CUDA_MEMBER)
  FAIRLEAD_CUDA_PEER_CALLS(FAIRLEAD_CUDA_MEMBER)
#undef FAIRLEAD_CUDA_MEMBER

  std::string problem;  ///< Why there is no usable driver; empty if there is one.
};

/// Loads the library on first use, for good. That initialises nothing: cuInit is left to the program, which may yet
/// set CUDA_VISIBLE_DEVICES, or fork.
const Driver& driver();

/// Whether someone in this process has called cuInit.
bool is_initialised();

/// As "CUDA_ERROR_OUT_OF_MEMORY (out of memory)".
std::string describe(CUresult result);

/// Throws Error, which names the `call`, unless it has succeeded.
void check(CUresult result, std::string_view call);

/// 0 if the driver does not tell.
int attribute_of(int ordinal, CUdevice_attribute attribute);

/// As in /sys/bus/pci/devices/0000:07:00.0; empty if the driver does not tell.
std::string sysfs_device_of(int ordinal);

inline CUdeviceptr device_pointer(const void* address) { return reinterpret_cast<CUdeviceptr>(address); }
inline void* pointer_to(CUdeviceptr address) { return reinterpret_cast<void*>(address); }

}  // namespace fairlead::cuda
