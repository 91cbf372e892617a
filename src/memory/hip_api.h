// Our declarations of HIP's runtime, so that building needs no ROCm. abi.cpp checks them against ROCm's headers.
#pragma once

#include <cstddef>
#include <cstdint>

#include "base/shared_library.h"

namespace rackgauge::memory::hip {

enum Result : int { kSuccess = 0, kOutOfMemory = 2, kInsufficientDriver = 35, kNoDevice = 100, kInvalidDevice = 101 };
enum CopyKind : int { kHostToDevice = 1, kDeviceToHost = 2 };
enum HsaStatus : int { kHsaSuccess = 0 };

// Each member has the name that the library exports. None takes a structure, since those change between releases.
struct Api {
  SharedLibrary file;
// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are a member's name and its parameters.
#define REQUIRED(name, ...) Result (*name)(__VA_ARGS__) = file.require(#name)
  // NOLINTEND(bugprone-macro-parentheses)
  REQUIRED(hipGetDeviceCount, int* count);
  REQUIRED(hipDeviceGetName, char* name, int length, int device);
  REQUIRED(hipDeviceGetPCIBusId, char* address, int length, int device);
  REQUIRED(hipSetDevice, int device);
  REQUIRED(hipMalloc, void** address, size_t bytes);
  REQUIRED(hipFree, void* address);
  REQUIRED(hipMemset, void* address, int value, size_t bytes);
  REQUIRED(hipMemcpy, void* to, const void* from, size_t bytes, CopyKind kind);
  REQUIRED(hipDeviceSynchronize, void);
#undef REQUIRED
  const char* (*hipGetErrorName)(Result result) = file.require("hipGetErrorName");
  // This is in HSA's runtime, which HIP's library links. It is null in old releases.
  HsaStatus (*hsa_amd_portable_export_dmabuf)(const void* address, size_t bytes, int* file,
                                              uint64_t* offset) = file.optional("hsa_amd_portable_export_dmabuf");
};

}  // namespace rackgauge::memory::hip
