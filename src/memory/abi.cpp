// Checks our declarations of CUDA and HIP against the vendors' headers, where those are installed. It emits no code.
#include <type_traits>

#include "memory/cuda_api.h"
#include "memory/hip_api.h"

#ifdef RACKGAUGE_CUDA_HEADERS
#include <cuda.h>
#endif
#ifdef RACKGAUGE_HIP_HEADERS
#define __HIP_PLATFORM_AMD__
#include <hip/hip_runtime_api.h>
#endif
#ifdef RACKGAUGE_HSA_EXPORTS_DMABUF
#include <hsa/hsa_ext_amd.h>
#endif

namespace rackgauge::memory::abi {

// Whether a call passes the two types alike. A pointer to an opaque structure matches only another such pointer.
template <typename Ours, typename Theirs>
constexpr bool passed_alike() {
  if constexpr (std::is_pointer_v<Ours> && std::is_pointer_v<Theirs>) {
    return passed_alike<std::remove_pointer_t<Ours>, std::remove_pointer_t<Theirs>>();
  } else if constexpr (std::is_scalar_v<Ours> && std::is_scalar_v<Theirs>) {
    return sizeof(Ours) == sizeof(Theirs) && std::is_pointer_v<Ours> == std::is_pointer_v<Theirs> &&
           std::is_enum_v<Ours> == std::is_enum_v<Theirs> && std::is_signed_v<Ours> == std::is_signed_v<Theirs>;
  } else {
    return std::is_same_v<Ours, Theirs> || (std::is_class_v<Ours> && std::is_class_v<Theirs>);
  }
}

template <typename Result, typename... Parameters>
struct Signature {
  template <typename TheirResult, typename... Theirs>
  static constexpr bool matches(TheirResult (* /*theirs*/)(Theirs...)) {
    return passed_alike<Result, TheirResult>() && (passed_alike<Parameters, Theirs>() && ...);
  }
};

template <typename Result, typename... Parameters>
Signature<Result, Parameters...> signature_of(Result (*ours)(Parameters...));

constexpr bool same(auto ours, auto theirs) { return static_cast<int64_t>(ours) == static_cast<int64_t>(theirs); }

// A header's macro turns a name such as cuMemAlloc into the one to load, so this checks the name of our member too.
#define SAME_FUNCTION(Api, name) static_assert(decltype(signature_of(std::declval<Api>().name))::matches(&::name))

#ifdef RACKGAUGE_CUDA_HEADERS
SAME_FUNCTION(cuda::Api, cuInit);
SAME_FUNCTION(cuda::Api, cuGetErrorName);
SAME_FUNCTION(cuda::Api, cuDriverGetVersion);
SAME_FUNCTION(cuda::Api, cuDeviceGetCount);
SAME_FUNCTION(cuda::Api, cuDeviceGet);
SAME_FUNCTION(cuda::Api, cuDeviceGetName);
SAME_FUNCTION(cuda::Api, cuDeviceGetPCIBusId);
SAME_FUNCTION(cuda::Api, cuDeviceGetAttribute);
SAME_FUNCTION(cuda::Api, cuDevicePrimaryCtxRetain);
SAME_FUNCTION(cuda::Api, cuCtxSetCurrent);
SAME_FUNCTION(cuda::Api, cuMemAlloc);
SAME_FUNCTION(cuda::Api, cuMemFree);
SAME_FUNCTION(cuda::Api, cuMemsetD8);
SAME_FUNCTION(cuda::Api, cuMemcpyHtoD);
SAME_FUNCTION(cuda::Api, cuMemcpyDtoH);
SAME_FUNCTION(cuda::Api, cuPointerSetAttribute);
static_assert(same(cuda::kSuccess, CUDA_SUCCESS) && same(cuda::kOutOfMemory, CUDA_ERROR_OUT_OF_MEMORY) &&
              same(cuda::kNoDevice, CUDA_ERROR_NO_DEVICE) && same(cuda::kNotSupported, CUDA_ERROR_NOT_SUPPORTED));
static_assert(same(cuda::kIntegrated, CU_DEVICE_ATTRIBUTE_INTEGRATED) &&
              same(cuda::kSyncMemoryOperations, CU_POINTER_ATTRIBUTE_SYNC_MEMOPS));
#if CUDA_VERSION >= 11080
SAME_FUNCTION(cuda::Api, cuDevicePrimaryCtxRelease);
SAME_FUNCTION(cuda::Api, cuMemGetHandleForAddressRange);
static_assert(same(cuda::kStubLibrary, CUDA_ERROR_STUB_LIBRARY) &&
              same(cuda::kDeviceUnavailable, CUDA_ERROR_DEVICE_UNAVAILABLE) &&
              same(cuda::kSystemNotReady, CUDA_ERROR_SYSTEM_NOT_READY) &&
              same(cuda::kDriverMismatch, CUDA_ERROR_SYSTEM_DRIVER_MISMATCH));
static_assert(same(cuda::kGpuDirectRdma, CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_SUPPORTED) &&
              same(cuda::kDmabufSupported, CU_DEVICE_ATTRIBUTE_DMA_BUF_SUPPORTED) &&
              same(cuda::kDmabufFile, CU_MEM_RANGE_HANDLE_TYPE_DMA_BUF_FD));
#endif
#if CUDA_VERSION >= 12080
static_assert(same(cuda::kPcieMappingFlag, CU_MEM_RANGE_FLAG_DMA_BUF_MAPPING_TYPE_PCIE));
#endif
#endif

#ifdef RACKGAUGE_HIP_HEADERS
SAME_FUNCTION(hip::Api, hipGetDeviceCount);
SAME_FUNCTION(hip::Api, hipDeviceGetName);
SAME_FUNCTION(hip::Api, hipDeviceGetPCIBusId);
SAME_FUNCTION(hip::Api, hipSetDevice);
SAME_FUNCTION(hip::Api, hipFree);
SAME_FUNCTION(hip::Api, hipMemset);
SAME_FUNCTION(hip::Api, hipMemcpy);
SAME_FUNCTION(hip::Api, hipDeviceSynchronize);
SAME_FUNCTION(hip::Api, hipGetErrorName);
// A template has the same name, so the cast picks the exported function, and compiles only if it has this type.
static_assert(decltype(signature_of(std::declval<hip::Api>().hipMalloc))::matches(
    static_cast<hipError_t (*)(void**, size_t)>(&::hipMalloc)));
static_assert(same(hip::kSuccess, hipSuccess) && same(hip::kOutOfMemory, hipErrorOutOfMemory) &&
              same(hip::kInsufficientDriver, hipErrorInsufficientDriver) && same(hip::kNoDevice, hipErrorNoDevice) &&
              same(hip::kInvalidDevice, hipErrorInvalidDevice));
static_assert(same(hip::kHostToDevice, hipMemcpyHostToDevice) && same(hip::kDeviceToHost, hipMemcpyDeviceToHost));
#endif

#ifdef RACKGAUGE_HSA_EXPORTS_DMABUF
SAME_FUNCTION(hip::Api, hsa_amd_portable_export_dmabuf);
static_assert(same(hip::kHsaSuccess, HSA_STATUS_SUCCESS));
#endif

}  // namespace rackgauge::memory::abi
