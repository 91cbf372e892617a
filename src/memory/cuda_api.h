// Our declarations of CUDA's driver API, so that building needs no toolkit. abi.cpp checks them against cuda.h.
#pragma once

#include <cstddef>
#include <cstdint>

#include "base/shared_library.h"

namespace rackgauge::memory::cuda {

enum Result : int {
  kSuccess = 0,
  kOutOfMemory = 2,
  kStubLibrary = 34,
  kDeviceUnavailable = 46,
  kNoDevice = 100,
  kNotSupported = 801,
  kSystemNotReady = 802,
  kDriverMismatch = 803,
};

enum DeviceAttribute : int { kIntegrated = 18, kGpuDirectRdma = 116, kDmabufSupported = 124 };
enum PointerAttribute : int { kSyncMemoryOperations = 6 };
enum RangeHandleType : int { kDmabufFile = 1 };
inline constexpr uint64_t kPcieMappingFlag = 1;

using Device = int;
using DevicePointer = uint64_t;
struct OpaqueContext;
using Context = OpaqueContext*;

// Each member has the name that the library exports. Where that ends in _v2, the bare name is a 32-bit interface.
struct Api {
  SharedLibrary file;
// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are a member's name and its parameters.
#define REQUIRED(name, ...) Result (*name)(__VA_ARGS__) = file.require(#name)
  // NOLINTEND(bugprone-macro-parentheses)
  REQUIRED(cuInit, unsigned flags);
  REQUIRED(cuGetErrorName, Result result, const char** name);
  REQUIRED(cuDriverGetVersion, int* version);
  REQUIRED(cuDeviceGetCount, int* count);
  REQUIRED(cuDeviceGet, Device* device, int ordinal);
  REQUIRED(cuDeviceGetName, char* name, int length, Device device);
  REQUIRED(cuDeviceGetPCIBusId, char* address, int length, Device device);
  REQUIRED(cuDeviceGetAttribute, int* value, DeviceAttribute attribute, Device device);
  REQUIRED(cuDevicePrimaryCtxRetain, Context* context, Device device);
  REQUIRED(cuDevicePrimaryCtxRelease_v2, Device device);
  REQUIRED(cuCtxSetCurrent, Context context);
  REQUIRED(cuMemAlloc_v2, DevicePointer* address, size_t bytes);
  REQUIRED(cuMemFree_v2, DevicePointer address);
  REQUIRED(cuMemsetD8_v2, DevicePointer address, unsigned char value, size_t bytes);
  REQUIRED(cuMemcpyHtoD_v2, DevicePointer to, const void* from, size_t bytes);
  REQUIRED(cuMemcpyDtoH_v2, void* to, DevicePointer from, size_t bytes);
  REQUIRED(cuPointerSetAttribute, const void* value, PointerAttribute attribute, DevicePointer address);
#undef REQUIRED
  // Null before CUDA 11.7.
  Result (*cuMemGetHandleForAddressRange)(void* handle, DevicePointer address, size_t bytes, RangeHandleType type,
                                          uint64_t flags) = file.optional("cuMemGetHandleForAddressRange");
};

}  // namespace rackgauge::memory::cuda
