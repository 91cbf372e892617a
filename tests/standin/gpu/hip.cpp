// Stands in for HIP's runtime, and for the one function of HSA's that the program calls.
#include <unistd.h>

#include "standin/gpu/device_memory.h"

namespace rackgauge::gpu_standin {
namespace {

enum : int {
  kHipSuccess = 0,
  kHipInvalidValue = 1,
  kHipOutOfMemory = 2,
  kHipInvalidMemcpyDirection = 21,
  kHipNoDevice = 100,
  kHipInvalidDevice = 101,
  kHsaError = 0x1000,
  kHsaInvalidAllocation = 0x1003,
};

thread_local int current_gpu = 0;

bool is_gpu(int gpu) { return gpu >= 0 && gpu < std::ssize(settings().gpus); }

int in_range(const void* address, size_t bytes, int otherwise, auto call) {
  const std::scoped_lock lock(driver_lock());
  const Block* const block = find_block(reinterpret_cast<uintptr_t>(address), bytes);
  if (block == nullptr) return broken("the range must lie in one allocation", otherwise);
  return call(*block, reinterpret_cast<uintptr_t>(address));
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): these are HIP's names.
EXPORTED const char* hipGetErrorName(int code) {
  if (code == kHipOutOfMemory) return "hipErrorOutOfMemory";
  return code == kHipNoDevice ? "hipErrorNoDevice" : "hipErrorUnknown";
}

EXPORTED int hipGetDeviceCount(int* count) {
  *count = static_cast<int>(settings().gpus.size());
  return *count == 0 ? kHipNoDevice : settings().init_error;
}

EXPORTED int hipDeviceGetName(char* name, int length, int gpu) {
  if (!is_gpu(gpu)) return kHipInvalidDevice;
  give_text(name, length, "Stand-in HIP GPU");
  return kHipSuccess;
}

EXPORTED int hipDeviceGetPCIBusId(char* address, int length, int gpu) {
  if (!is_gpu(gpu)) return kHipInvalidDevice;
  give_text(address, length, settings().gpus[gpu]);
  return kHipSuccess;
}

EXPORTED int hipSetDevice(int gpu) {
  if (!is_gpu(gpu)) return kHipInvalidDevice;
  current_gpu = gpu;
  return kHipSuccess;
}

EXPORTED int hipMalloc(uintptr_t* address, size_t bytes) {
  const std::scoped_lock lock(driver_lock());
  const Block* const block = allocate_block(current_gpu, bytes);
  if (block == nullptr) return kHipOutOfMemory;
  *address = block->address;
  return kHipSuccess;
}

EXPORTED int hipFree(void* address) {
  return in_range(address, 1, kHipInvalidValue, [](const Block& block, uintptr_t start) -> int {
    if (block.address != start) return broken("hipFree takes what hipMalloc gave", kHipInvalidValue);
    free_block(block);
    return kHipSuccess;
  });
}

EXPORTED int hipMemset(void* address, int value, size_t bytes) {
  return in_range(address, bytes, kHipInvalidValue, [&](const Block& block, uintptr_t start) {
    write_to(block, start, std::string(bytes, static_cast<char>(value)));
    return kHipSuccess;
  });
}

EXPORTED int hipMemcpy(void* to, const char* from, size_t bytes, int kind) {
  if (kind != 1 && kind != 2) return broken("a copy is to or from the GPU", kHipInvalidMemcpyDirection);
  return in_range(kind == 1 ? to : from, bytes, kHipInvalidValue, [&](const Block& block, uintptr_t start) -> int {
    if (kind == 2) {
      read_from(start, to, bytes);
      return settings().copy_error;
    }
    write_to(block, start, std::string(from, bytes));
    return kHipSuccess;
  });
}

EXPORTED int hipDeviceSynchronize() {
  const std::scoped_lock lock(driver_lock());
  finish_writes();
  return kHipSuccess;
}
// NOLINTEND(readability-identifier-naming)

// The dma-buf is the whole allocation, so the caller needs the offset.
EXPORTED int hsa_amd_portable_export_dmabuf(const void* address, size_t bytes, int* file, uint64_t* offset) {
  return in_range(address, bytes, kHsaInvalidAllocation, [&](const Block& block, uintptr_t start) -> int {
    if (settings().no_dmabuf) return kHsaError;
    if (settings().export_error != 0) return settings().export_error;
    const uintptr_t first_page = block.address - block.address % sysconf(_SC_PAGESIZE);
    *file = export_range({first_page, block.address + block.bytes - first_page, false});
    *offset = start - first_page;
    return kHipSuccess;
  });
}

}  // namespace rackgauge::gpu_standin
